"""What a matcher gives back, and what all matchers share."""

from collections.abc import Sequence
from typing import Any

import msgspec

from fairtrial.authoring.context import Context
from fairtrial.authoring.foreign_checks import REGEXES, Regex
from fairtrial.core.secrets import mask
from fairtrial.core.turns import Turn
from fairtrial.core.values import described

Pattern = str | Regex


class Finding(msgspec.Struct):
    holds: bool
    subject: str
    claim: str
    """Reads on from "expected SUBJECT to" and from "expected SUBJECT not to"."""
    actual: object = None
    label: str = ""
    expected: object = None
    detail: str = ""
    doubt: str = ""
    """What is cut, unreadable or unseen, when `holds` depends on it. There is then no verdict."""
    fails_either_way: bool = False
    """The question has no answer, as for a command that never ended. `detail` says why."""


class Misuse(Exception):
    """The value is not one that this matcher can speak of. That fails, negated or not."""


class Mistake(Exception):
    """The evaluation asks something that has no meaning, whatever the agent did. There is no verdict."""


class Shown(str):
    """Text that is printed as it is, without quotes."""

    def __repr__(self) -> str:
        return self


def short(value: object) -> str:
    text = mask(f"/{value.pattern}/" if isinstance(value, REGEXES) else described(value))
    return text if len(text) <= 80 else text[:79] + "…"


def turns_of(value: object) -> Sequence[Turn]:
    turns: list[Any] = [value]
    if isinstance(value, Context):
        turns = value.turns
    elif isinstance(value, list | tuple):
        turns = list(value)
    if not all(isinstance(turn, Turn) for turn in turns):
        raise Misuse(f"expected a turn, or c for all turns, got {short(value)}")
    return turns


def checked_pattern(pattern: object, what: str) -> Pattern:
    """Text or a compiled regex. A blank one, as from an empty cell of a cases file, would be found anywhere."""
    text = pattern.pattern if isinstance(pattern, REGEXES) else pattern
    if not isinstance(text, str):
        raise Mistake(f"{what} must be text or a regex, not {short(pattern)}")
    if is_blank(text):
        raise Mistake(f"{what} is blank")
    return pattern if isinstance(pattern, REGEXES) else text


def is_blank(text: str) -> bool:
    """Line breaks or tabs alone are something to look for."""
    return not text or (text.isspace() and bool(text.strip("\t\r\n")))


def is_found(pattern: Pattern, text: str) -> bool:
    return pattern in text if isinstance(pattern, str) else pattern.search(text) is not None


def listed(items: Sequence[object]) -> Shown:
    return Shown("\n".join(map(str, items)) or "none")
