"""Groups and orders cases by the values of one of their fields."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal

from fairtrial.records.case_fields import Value

State = Literal["present", "missing", "not stored"]
Place = tuple[State, str]


def usual_spellings(values: Iterable[Value]) -> dict[str, str]:
    """Values that were typed with other spaces, capitals or Unicode forms are one, and go by their commonest form."""
    counts = Counter(text for value in values for state, text in _places(value) if state == "present")
    usual: dict[str, str] = {}
    spellings = {}
    for text, _ in counts.most_common():
        tidy = " ".join(text.split())
        spellings[text] = usual.setdefault(unicodedata.normalize("NFKC", tidy).casefold(), tidy)
    return spellings


def grouped(values: Iterable[Value], spellings: Mapping[str, str]) -> dict[Place, list[int]]:
    """The positions of each group's values, with the groups in order."""
    members: dict[Place, list[int]] = {}
    for position, value in enumerate(values):
        for place in {(state, spellings.get(text, text)) for state, text in _places(value)}:
            members.setdefault(place, []).append(position)
    return {place: members[place] for place in sorted(members, key=_order)}


def _places(value: Value) -> set[Place]:
    """A case with a list is in the group of each item."""
    if isinstance(value, bool):
        return {("not stored", "")}
    if value is None or value == []:
        return {("missing", "")}
    items = [value] if isinstance(value, str) else value
    # A spreadsheet's booleans are text, in any case of letters.
    return {("present", item.lower() if item.lower() in ("true", "false") else item) for item in items}


def _order(place: Place) -> tuple[bool, float, str, str]:
    """Numbers by size, then words, then the cases with no value."""
    state, value = place
    try:
        number = float(value)
    except ValueError:
        number = math.inf
    return state != "present", math.inf if math.isnan(number) else number, value, state
