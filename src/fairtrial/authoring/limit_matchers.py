"""The matchers of numbers, and of what an agent spent."""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import msgspec

from fairtrial.authoring.findings import Finding, Mistake, Misuse, short, turns_of
from fairtrial.authoring.kinds import answer_of, hint_for, is_nan, kind_of, opened
from fairtrial.core import durations
from fairtrial.core.errors import UsageError
from fairtrial.core.turns import Turn

_ROUNDING = 1e-9
"""Three calls at $0.10 must stay within $0.30."""
_HOW_TO_REPORT = "Have the agent report its usage. A function may also take its client's address from ctx.model()"


class _Spent(msgspec.Struct):
    known: float
    gap: str = ""
    """Why it may be more."""


def to_be_at_least(value: object, bound: object) -> Finding:
    number, least = _numbers(value, bound)
    return Finding(number >= least, "value", f"be at least {least}", number)


def to_be_at_most(value: object, bound: object) -> Finding:
    number, most = _numbers(value, bound)
    return Finding(number <= most, "value", f"be at most {most}", number)


def _numbers(value: object, bound: object) -> tuple[Any, Any]:
    limit, number = _finite(bound, "the bound"), opened(answer_of(value))
    if kind_of(number) != "a number" or is_nan(number):
        raise Misuse(f"expected a number, got {short(number)}.{hint_for(number)}")
    # The float 0.1 is a little more than Decimal("0.1").
    if {type(number), type(limit)} == {Decimal, float}:
        return float(number), float(limit)
    return number, limit


def _finite(value: object, what: str) -> Any:
    number = opened(value)
    if kind_of(number) != "a number" or is_nan(number) or abs(number) == math.inf:
        hint = ". Every value of a CSV file is text, so use float()" if isinstance(value, str) else ""
        raise Mistake(f"{what} must be a finite number, not {short(value)}{hint}")
    return number


def to_stay_within(value: object, tokens: object, usd: object, seconds: object, tool_calls: object) -> Finding:
    if isinstance(seconds, str):
        try:
            seconds = durations.seconds(seconds, "seconds")
        except UsageError as error:
            raise Mistake(str(error)) from None
    given = {"tokens": tokens, "usd": usd, "seconds": seconds, "tool_calls": tool_calls}
    limits = {name: _finite(limit, name) for name, limit in given.items() if limit is not None}
    if not limits:
        raise Mistake("it needs at least one of tokens, usd, seconds and tool_calls")
    for name, limit in limits.items():
        if limit < 0:
            raise Mistake(f"{name} must be 0 or more, not {limit}")

    turns = turns_of(value)
    spent = {name: _MEASURES[name](turns) for name in limits}
    over = [name for name, limit in limits.items() if spent[name].known > float(limit) + _ROUNDING]
    label = ", ".join(f"{name}={limit}" for name, limit in limits.items())
    used = ", ".join(f"{name}={round(spent[name].known, 6)}" for name in over or limits)
    finding = Finding(not over, "the agent", f"stay within {label}", label=label, detail=f"and it used {used}")
    if not over:
        finding.doubt = next((each.gap for each in spent.values() if each.gap), "")
    return finding


def _tokens(turns: Sequence[Turn]) -> _Spent:
    spent = _Spent(sum(turn.usage.total_tokens for turn in turns))
    for turn in turns:
        if not turn.usage.total_tokens and not _was_free(turn, turns):
            spent.gap = f"the tokens of a turn are not known. {_HOW_TO_REPORT}"
    spent.gap = _unmetered_call(turns) or spent.gap
    return spent


def _dollars(turns: Sequence[Turn]) -> _Spent:
    spent = _Spent(0)
    for turn in turns:
        if turn.usage.usd is not None:
            spent.known += turn.usage.usd
        elif turn.usage:
            spent.known += sum(call.usage.usd or 0 for call in turn.model_calls)
            spent.gap = "the price of the model is not known. Limit tokens instead, or report usd in the usage"
        elif not _was_free(turn, turns):
            spent.gap = f"the cost of a turn is not known. {_HOW_TO_REPORT}"
    spent.gap = _unmetered_call(turns) or spent.gap
    return spent


def _was_free(turn: Turn, turns: Sequence[Turn]) -> bool:
    """No usage means none only for an agent that has no model, or whose model calls are seen."""
    is_watched = "calls" not in turn.unknown and any(each.model_calls for each in turns)
    return turn.usage.usd == 0 or is_watched


def _unmetered_call(turns: Sequence[Turn]) -> str:
    for turn in turns:
        if "usage" in turn.unknown:
            return turn.unknown["usage"]
        if turn.usage.total_tokens > sum(call.usage.total_tokens for call in turn.model_calls):
            continue  # The agent's own report stands for its calls.
        for call in turn.model_calls:
            if not call.usage and not call.error:
                return f"a reply of {call.model} did not say how many tokens it took"
    return ""


def _seconds(turns: Sequence[Turn]) -> _Spent:
    return _Spent(sum(turn.seconds for turn in turns))


def _tool_calls(turns: Sequence[Turn]) -> _Spent:
    gaps = [turn.unknown["calls"] for turn in turns if "calls" in turn.unknown]
    return _Spent(sum(len(turn.tool_calls) for turn in turns), gaps[0] if gaps else "")


_MEASURES = {"tokens": _tokens, "usd": _dollars, "seconds": _seconds, "tool_calls": _tool_calls}
