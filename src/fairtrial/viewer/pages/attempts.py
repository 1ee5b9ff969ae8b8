"""A run's attempts as a list, with the failures first."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from fairtrial.core.text import one_line, printable
from fairtrial.core.turns import Data
from fairtrial.records.artifacts import load_turns
from fairtrial.records.format import Attempt, TurnRecord
from fairtrial.records.traces import DAMAGE
from fairtrial.reporting import words
from fairtrial.viewer.causes import reason_of
from fairtrial.viewer.figures import Title, cost_of, time_text, title_of
from fairtrial.viewer.library import Library
from fairtrial.viewer.listing import Found, Listing, Neighbours, Order, order_by
from fairtrial.viewer.open_run import OpenRun
from fairtrial.viewer.query import Query
from fairtrial.viewer.steps import json_text
from fairtrial.viewer.subsets import facets_of, origin_of
from fairtrial.viewer.texts import is_cut

LONGEST_SEARCHED = 100_000
LONGEST_INPUT = 1000
_URGENCY = {outcome: place for place, outcome in enumerate(("fail", "infra error", "cancelled", "pass", "skipped"))}


class AttemptRow(Data):
    number: int
    outcome: str
    title: Title
    case: str
    """With the number of the try, where there are several."""
    agent: str
    reason: str
    answer: str
    mark: str
    scores: dict[str, str]
    time: str
    cost: str


def attempts(library: Library, query: Query) -> Found[AttemptRow]:
    return library.open(query["run"]).kept(attempt_listing).found(query)


def neighbours(library: Library, query: Query) -> Neighbours:
    return library.open(query["run"]).kept(attempt_listing).neighbours(query)


def attempt_listing(run: OpenRun) -> Listing[AttemptRow]:
    def by(value: Callable[[Attempt], float | None]) -> Callable[[], Order]:
        return lambda: order_by({number: value(entry.attempt) for number, entry in run.entries.items()})

    orders = {
        "number": lambda: Order(sorted(run.entries), []),
        "time": by(lambda attempt: attempt.seconds or None),
        "cost": by(_cost),
    }
    for name in scores_in(run):
        orders[f"score:{name}"] = by(partial(_score, name))
    numbers = sorted(run.entries, key=lambda number: _URGENCY[run.entries[number].attempt.outcome])
    return Listing(numbers, partial(row_of, run), partial(_searched_text, run), facets_of(run), orders)


def scores_in(run: OpenRun) -> list[str]:
    return list(dict.fromkeys(name for cell in run.cells for name in cell.result.scores))


def _cost(attempt: Attempt) -> float | None:
    return (attempt.usage + attempt.judge_usage).usd if attempt.judge_usage else attempt.usage.usd


def _score(name: str, attempt: Attempt) -> float | None:
    return (attempt.scores or {}).get(name)


def row_of(run: OpenRun, number: int) -> AttemptRow:
    cell, attempt, _, _ = run.entries[number]
    # A suite's case is its evaluation, which the title names.
    names = [] if attempt.case is None or run.result.suite else [one_line(attempt.case, 300)]
    if cell.planned.runs > 1:
        names.append(f"#{attempt.n}")
    scores = (attempt.scores or {}).items()
    return AttemptRow(
        number=number,
        outcome=run.outcome_of(attempt),
        title=title_of(cell.evaluation),
        case=" ".join(names),
        agent=one_line(cell.agent, 300),
        reason=reason_of(attempt),
        answer=one_line(_answer(attempt.turns[-1]), 200) if attempt.turns else "",
        mark=origin_of(attempt),
        scores={one_line(name): "not finite" if value is None else words.amount(value) for name, value in scores},
        time=time_text(attempt.seconds) if attempt.seconds else "",
        cost=cost_of(attempt.usage, attempt.judge_usage).total,
    )


def _answer(turn: TurnRecord) -> str:
    return turn.text or json_text(turn.output)


def _searched_text(run: OpenRun, number: int) -> str:
    cell, attempt, _, _ = run.entries[number]
    texts = [*_reasons(attempt), *_answers(run, attempt), attempt.case, cell.evaluation.id, cell.result.label]
    return printable(" · ".join(text[:LONGEST_SEARCHED] for text in texts if text))


def _reasons(attempt: Attempt) -> Iterator[str | None]:
    for problem in filter(None, (attempt.error, attempt.cleanup_error)):
        yield f"{problem.cause}: {problem.message}"
        yield problem.trace
    for assertion in attempt.assertions:
        if assertion.status != "passed":
            yield from (words.assertion_name(assertion), assertion.message, assertion.expected, assertion.actual)
    for verdict in (attempt.verdicts or {}).values():
        yield verdict.reason


def _answers(run: OpenRun, attempt: Attempt) -> list[str]:
    texts = _texts_of(attempt.turns)
    # The journal has only the ends of a long text, and nothing of what was said between tool calls.
    if attempt.tool_calls or any(map(is_cut, texts)):
        with suppress(OSError, *DAMAGE):
            return _texts_of(load_turns(run.record.root, attempt))
    return texts


def _texts_of(turns: list[TurnRecord]) -> list[str]:
    texts = []
    for turn in turns:
        said = [message.text for message in turn.transcript if message.role == "assistant"]
        texts += [*dict.fromkeys([turn.text, *said]), json_text(turn.output), json_text(turn.interrupt)]
        for call in turn.tool_calls:
            texts.append(f"{call.name} {call.command or json_text(call.input)[:LONGEST_INPUT]}")
            if call.failed or call.exit_code:
                texts.append(call.output)
    return texts
