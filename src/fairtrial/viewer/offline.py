"""`show --html`: the viewer's page for one run, holding the documents that a server would give it."""

from collections.abc import Iterator
from typing import Any

import msgspec

from fairtrial.core.locks import is_locked
from fairtrial.core.turns import Data
from fairtrial.records.record import Record
from fairtrial.results.shapes import RunResult
from fairtrial.viewer.case_table import CaseTable
from fairtrial.viewer.documents import DOCUMENTS
from fairtrial.viewer.html import page_holding
from fairtrial.viewer.library import Library
from fairtrial.viewer.listing import Listing, Subset
from fairtrial.viewer.open_run import OpenRun
from fairtrial.viewer.pages.attempts import attempt_listing
from fairtrial.viewer.pages.calls import calls_of
from fairtrial.viewer.pages.cases import case_listing
from fairtrial.viewer.pages.choices import choices
from fairtrial.viewer.query import PAGE_SIZE, Query

MOST_ROWS = 20_000
MOST_PASSES = 2_000
DETAILS = 32 * 2**20
"""Of attempts' pages, failures first. Model calls have what is left."""
SEARCHED = 8 * 2**20
"""The rows of a list share it equally."""
MOST_PAGES = 200
MOST_GROUP_PAGES = 4
MOST_TRENDS = 5
"""Of measures, and of pages for each."""
MOST_EVALUATIONS = 30
"""With more, the agents and the groups are only those of the whole run."""


class HeldDocument(Data, array_like=True):
    query: dict[str, str]
    document: msgspec.Raw


class HeldListing(Data):
    numbers: list[int]
    rows: list[Any]
    texts: list[str]
    """Both are in the order of `numbers`."""
    facets: dict[str, dict[str, Subset]]
    orders: dict[str, tuple[list[int], list[int]]]
    left_out: int
    cut_texts: int
    page_size: int


def offline_page(record: Record, result: RunResult) -> str:
    run = OpenRun(record, result, is_live=record.ended is None and is_locked(record.folder))
    file = _File(run)
    file.add_summaries()
    file.add_attempts()
    listings = {"attempts": _held(run.kept(attempt_listing)), "cases": _held(run.kept(case_listing))}
    return page_holding({"id": run.id, **file.documents, **listings})


class _File:
    def __init__(self, run: OpenRun) -> None:
        self._run, self._library = run, Library(run.record.root, only=run)
        self._room = DETAILS
        self.documents: dict[str, list[HeldDocument]] = {}

    def add_summaries(self) -> None:
        run = self._run.id
        self._add("runs")
        for measure in self._add_pages("trends", MOST_TRENDS).measures[1:MOST_TRENDS]:
            self._add_pages("trends", MOST_TRENDS, on=measure)
        for name in ("run", "choices"):
            self._add(name, run=run)
        for name in ("overview", "failures"):
            self._add_pages(name, MOST_PAGES, run=run)
        for scope in self._scopes():
            self._add_pages("agents", MOST_PAGES, **scope)
            for field in self._run.kept(CaseTable).fields:
                self._add_pages("groups", MOST_GROUP_PAGES, **scope, by=field)

    def add_attempts(self) -> None:
        run, passes, with_calls = self._run, 0, []
        self._room = DETAILS
        for number in run.kept(attempt_listing).numbers[:MOST_ROWS]:
            passes += run.entries[number].attempt.outcome in ("pass", "skipped")
            if self._room <= 0 or passes > MOST_PASSES:
                break
            page = self._add("attempt", run=run.id, number=str(number))
            if any(step.kind == "model" for step in page.steps):
                with_calls.append(number)
        for number in with_calls:
            for position, call in enumerate(calls_of(run, number) if self._room > 0 else ()):
                self._hold("call", {"run": run.id, "number": str(number), "call": str(position)}, call)

    def _scopes(self) -> Iterator[dict[str, str]]:
        whole = {"run": self._run.id}
        yield whole
        evaluations = choices(self._library, Query(whole)).evaluations
        if len(evaluations) <= MOST_EVALUATIONS:
            yield from (whole | {"evaluation": evaluation} for evaluation in evaluations)

    def _add_pages(self, name: str, most: int, /, **query: str) -> Any:
        """Returns the first."""
        first = self._add(name, **query)
        for page in range(2, min(first.paging.pages, most) + 1):
            if self._room > 0:
                self._add(name, **query, page=str(page))
        return first

    def _add(self, name: str, /, **query: str) -> Any:
        document = DOCUMENTS[name](self._library, Query(query))
        self._hold(name, query, document)
        return document

    def _hold(self, name: str, query: dict[str, str], document: object) -> None:
        encoded = msgspec.json.encode(document)
        self._room -= len(encoded)
        self.documents.setdefault(name, []).append(HeldDocument(query, msgspec.Raw(encoded)))


def _held(listing: Listing[Any]) -> HeldListing:
    numbers = list(listing.numbers[:MOST_ROWS])
    held = set(numbers)

    def within(rows: list[int]) -> list[int]:
        return [row for row in rows if row in held]

    facets = {}
    for name, make in listing.facets.items():
        subsets = {value: Subset(subset.label, within(subset.rows)) for value, subset in make().items()}
        facets[name] = {value: subset for value, subset in subsets.items() if subset.rows}
    orders = {name: make() for name, make in listing.orders.items()}
    texts = [listing.text(number) for number in numbers]
    longest = SEARCHED // len(texts) if sum(map(len, texts)) > SEARCHED else SEARCHED
    return HeldListing(
        numbers=numbers,
        rows=list(map(listing.row, numbers)),
        texts=[text[:longest] for text in texts],
        cut_texts=sum(len(text) > longest for text in texts),
        facets=facets,
        orders={name: (within(order.ranked), within(order.without_value)) for name, order in orders.items()},
        left_out=len(listing.numbers) - len(numbers),
        page_size=PAGE_SIZE,
    )
