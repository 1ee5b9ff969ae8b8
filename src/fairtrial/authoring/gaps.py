"""Text of which a part is missing, and which answers depend on that part."""

import re

from fairtrial.authoring.findings import Pattern, is_found
from fairtrial.authoring.foreign_checks import spans_of
from fairtrial.core.diffs import Diff
from fairtrial.core.text import cut_mark

_COMPARED = 100
"""Characters at each end of a cut text. Those next to the cut may be masked, and so differ."""


def gap_in(text: object) -> str:
    """Why what is absent from this text may still have been there."""
    if isinstance(text, Diff) and text.incomplete:
        return text.incomplete
    if isinstance(text, str) and cut_mark(text):
        return "the text is too long to keep, and its middle was cut"
    return ""


def search(pattern: Pattern, text: str) -> tuple[bool, str]:
    """Whether it is found, and the gap if the whole text might give another answer."""
    if isinstance(text, Diff) and not speaks_of_absence(pattern):
        if any(each.text and is_found(pattern, each.text) for each in text.left_out):
            return True, ""
    gap = gap_in(text)
    if not gap:
        return is_found(pattern, text), ""
    if isinstance(pattern, str):
        pattern = re.compile(re.escape(pattern))
    # A regex can also say that something is absent, or speak of the whole text.
    if speaks_of_absence(pattern):
        return False, gap
    mark = cut_mark(text)
    for span in spans_of(pattern, text):
        touches_the_cut = mark and span.start <= mark.end() and mark.start() <= span.end
        if not touches_the_cut and span != (0, len(text)):
            return True, ""
    return False, gap


def speaks_of_absence(pattern: Pattern) -> bool:
    return not isinstance(pattern, str) and "(?!" in pattern.pattern


def gap_for_equality(text: object, other: object) -> str:
    """The gap in `text`, unless what is left of it already differs from `other`."""
    gap = gap_in(text)
    if not gap or not isinstance(text, str) or not isinstance(other, str):
        return ""
    if isinstance(text, Diff) and text.incomplete:
        return gap if other or not text else ""
    return gap if other.startswith(text[:_COMPARED]) and other.endswith(text[-_COMPARED:]) else ""
