"""A long table that can be filtered, searched, sorted and paged.

Filters and orders are lists of row numbers. An offline page holds those lists, so it needs none of their rules.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Generic, NamedTuple, TypeVar

from fairtrial.core.errors import UsageError
from fairtrial.core.text import one_line
from fairtrial.core.turns import Data
from fairtrial.viewer.query import PAGE_SIZE, Paging, Query

Row = TypeVar("Row")
CONTROLS = ("run", "q", "sort", "reverse", "page", "around")
"""Every other parameter names a facet."""
EXCERPT = 60


class Subset(Data, array_like=True):
    label: str
    rows: list[int]


Facet = Mapping[str, Subset]
"""By value."""


class Order(NamedTuple):
    ranked: list[int]
    without_value: list[int]
    """These come last in both directions."""


class Filter(Data):
    name: str
    label: str


class Found(Data, Generic[Row]):
    paging: Paging
    filters: list[Filter]
    rows: list[Row]
    excerpts: list[str]
    """For each row, where the search found its words."""


class Neighbours(Data):
    place: int | None
    page: int
    total: int
    before: int | None
    after: int | None


class Listing(Generic[Row]):
    def __init__(
        self,
        numbers: Sequence[int],
        row: Callable[[int], Row],
        text: Callable[[int], str],
        facets: Mapping[str, Callable[[], Facet]],
        orders: Mapping[str, Callable[[], Order]],
    ) -> None:
        """`numbers` are in the usual order. A facet or an order is made when it is first asked for."""
        self.numbers, self.row = numbers, row
        self.text = cache(lambda number: " ".join(text(number).split()))
        self.facets = {name: cache(make) for name, make in facets.items()}
        self.orders = {name: cache(make) for name, make in orders.items()}

    def found(self, query: Query) -> Found[Row]:
        numbers, paging = query.page_of(self.matching(query))
        wanted = _wanted(query)
        return Found(
            paging=paging,
            filters=[Filter(name, one_line(subset.label, 300)) for name, subset in self._subsets(query).items()],
            rows=list(map(self.row, numbers)),
            excerpts=[_excerpt(self.text(number), wanted) if wanted else "" for number in numbers],
        )

    def neighbours(self, query: Query) -> Neighbours:
        """Of the row `around`. Without one, or where the filters leave it out, the first row comes after."""
        numbers = self.matching(query)
        around = query.number("around") if "around" in query else None
        place = numbers.index(around) + 1 if around is not None and around in numbers else 0
        return Neighbours(
            place=place or None,
            page=max(1, math.ceil(place / PAGE_SIZE)),
            total=len(numbers),
            before=numbers[place - 2] if place > 1 else None,
            after=numbers[place] if place < len(numbers) else None,
        )

    def matching(self, query: Query) -> list[int]:
        numbers = self._sorted(query)
        for subset in self._subsets(query).values():
            members = set(subset.rows)
            numbers = [number for number in numbers if number in members]
        if wanted := _wanted(query):
            numbers = [number for number in numbers if wanted in _folded(self.text(number))]
        return numbers

    def _sorted(self, query: Query) -> list[int]:
        if "sort" not in query:
            return list(self.numbers)
        if query["sort"] not in self.orders:
            raise UsageError(f"This run cannot be sorted by {query['sort']!r}.")
        ranked, without_value = self.orders[query["sort"]]()
        return [*(reversed(ranked) if "reverse" in query else ranked), *without_value]

    def _subsets(self, query: Query) -> dict[str, Subset]:
        subsets = {}
        for name, value in query.items():
            if name not in CONTROLS:
                facet = self.facets[name]() if name in self.facets else {}
                subsets[name] = facet.get(value, Subset(f"{name}: {value}", []))
        return subsets


def facet_by(name: str, values: Mapping[int, str | None]) -> Facet:
    """`values` has that of each row."""
    facet: dict[str, Subset] = {}
    for number, value in values.items():
        if value is not None:
            if value not in facet:
                facet[value] = Subset(f"{name}: {value}", [])
            facet[value].rows.append(number)
    return facet


def order_by(values: Mapping[int, float | None]) -> Order:
    known = {number: value for number, value in values.items() if value is not None}
    return Order(sorted(known, key=known.__getitem__), [number for number in values if number not in known])


def _wanted(query: Query) -> str:
    return " ".join(_folded(query.get("q", "")).split())


def _folded(text: str) -> str:
    """As a browser can do it too. By way of capitals, Straße is STRASSE. İ leaves a dot of its own."""
    return text.upper().lower().replace("\u0307", "").replace("\u03c2", "\u03c3")


def _excerpt(text: str, wanted: str) -> str:
    folded = _folded(text)
    start = folded.find(wanted)
    if len(folded) != len(text):
        text = folded
    return text[max(0, start - EXCERPT) : start + len(wanted) + EXCERPT]
