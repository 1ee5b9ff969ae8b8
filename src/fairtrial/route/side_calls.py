"""Whether an agent has gone on without a call that hangs. In doubt it has not, and the silence is the provider's."""

import itertools
import re
from collections.abc import Sequence

from fairtrial.core.turns import ToolCall
from fairtrial.route.exchange import Exchange
from fairtrial.route.requests import Request
from fairtrial.route.wires.base import UNREADABLE, Answer, Text

FEWEST_CALLS = 5
SHORTEST_BRIEF = 8
_DELEGATES = re.compile(r"agent|task|delegat|spawn|worker|job|background|hand_?off", re.IGNORECASE)
_POLLS = re.compile(r"wait|poll|sleep|status|check|progress|output|result|join|done|ready|inbox", re.IGNORECASE)
_SAYS_IT_WAITS = re.compile(r"\b(a?wait|poll|sleep|still (running|working))", re.IGNORECASE)


def is_left_behind(hung: Request, since: float, now: float, exchanges: Sequence[Exchange]) -> bool:
    """The agent has been steadily at work since the call fell silent, and nothing suggests that it needs the reply."""
    earlier_calls: list[ToolCall] = []
    work: list[Exchange] = []
    polls = 0
    for exchange in exchanges:
        if exchange.failure or exchange.answer is None:
            continue
        if exchange.ended_at <= since:
            earlier_calls += exchange.answer.calls
        elif _only_waits(exchange.answer):
            polls += 1
        else:
            work.append(exchange)
    if len(work) < max(FEWEST_CALLS, polls):
        return False
    times = [since, *(exchange.ended_at for exchange in work), now]
    if max(later - earlier for earlier, later in itertools.pairwise(times)) > (now - since) / 2:
        return False
    try:
        return not _may_be_needed(hung, earlier_calls, work[-1].request)
    except UNREADABLE:
        return False


def _only_waits(answer: Answer) -> bool:
    for call in answer.calls:
        if _POLLS.search(call.name) or _DELEGATES.search(call.name) or _SAYS_IT_WAITS.search(str(call.input)):
            return True
    return _SAYS_IT_WAITS.search(answer.text) is not None


def _may_be_needed(hung: Request, earlier_calls: list[ToolCall], latest: Request) -> bool:
    """It may be the call of a sub-agent that a tool started, or of the main agent itself."""
    if _offers_tools(hung) and (earlier_calls or not _offers_tools(latest)):
        return True
    parts = [part for item in hung.wire.history(hung.fields or {}) if item for part in hung.wire.parts(item)]
    told = "\n".join(part.text for part in parts if isinstance(part, Text))
    for call in earlier_calls:
        arguments = call.input.values() if isinstance(call.input, dict) else [call.input]
        briefs = [each for each in arguments if isinstance(each, str) and len(each) >= SHORTEST_BRIEF]
        if _DELEGATES.search(call.name) or any(brief in told for brief in briefs):
            return True
    return False


def _offers_tools(request: Request) -> bool:
    return bool(request.wire.tools(request.fields or {}))
