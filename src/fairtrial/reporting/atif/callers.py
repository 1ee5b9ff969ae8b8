"""Sorts an attempt's model calls by the conversation that each belongs to."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field

from fairtrial.core.events import ModelCall
from fairtrial.records.format import TurnRecord
from fairtrial.reporting.atif.readings import Reader, Reading
from fairtrial.reporting.atif.threads import MAIN, Thread


@dataclass
class Callers:
    main: Thread = field(default_factory=lambda: Thread(MAIN))
    sub_agents: list[Thread] = field(default_factory=list)
    failed_tries: list[ModelCall] = field(default_factory=list)
    side_calls: list[ModelCall] = field(default_factory=list)
    paid_turns: set[int] = field(default_factory=set)
    """Those whose usage comes from their model calls, and not from the agent's own report."""

    @property
    def threads(self) -> list[Thread]:
        return [self.main, *self.sub_agents]

    def named(self, name: str) -> Thread:
        """The latest conversation of that name."""
        for thread in reversed(self.threads):
            if thread.name == name:
                return thread
        self.sub_agents.append(Thread(name))
        return self.sub_agents[-1]

    def continued_by(self, reading: Reading) -> Thread:
        """A trace has only a sub-agent's name, which several may share, so their requests tell them apart."""
        name = reading.call.agent
        if name == MAIN:
            return self.main
        namesakes = [thread for thread in self.sub_agents if thread.name == name]
        best = max(namesakes, key=lambda thread: thread.likeness(reading), default=None)
        if best and best.likeness(reading):
            return best
        self.sub_agents.append(Thread(name))
        return self.sub_agents[-1]


def sort_calls(turns: Sequence[TurnRecord], calls: Sequence[ModelCall]) -> Callers:
    callers, reader = Callers(), Reader()
    starts = [turn.at for turn in turns]
    readings = [reader.read(call) for call in sorted(calls, key=lambda call: call.at) if call.agent != "judge"]
    main_has_tools = any(each.offers_tools for each in readings if each.call.agent == MAIN)
    for reading in readings:
        call = reading.call
        # A call may come after its turn has ended, or before the first has begun.
        number = max(0, bisect_right(starts, call.at) - 1)
        if call.usage:
            callers.paid_turns.add(number)
        if call.error:
            callers.failed_tries.append(call)
        elif _is_side_call(reading, turns[number], main_has_tools):
            callers.side_calls.append(call)
        else:
            callers.continued_by(reading).add_call(reading, number)
    return callers


def _is_side_call(reading: Reading, turn: TurnRecord, main_has_tools: bool) -> bool:
    """A program that the agent started, an embedding, or a small job of a CLI's such as a title or a summary."""
    call, answer = reading.call, reading.answer
    if call.agent == "other":
        return True
    if answer is None:
        # Embeddings and moderations come in these fields.
        return isinstance(call.response, dict) and ("data" in call.response or "results" in call.response)
    if call.agent != MAIN or reading.offers_tools or answer.calls or not main_has_tools:
        return False
    # The trace files a small job under the main agent, but the turn leaves its words out.
    said = "".join(message.text for message in turn.transcript if message.role == "assistant")
    return answer.text not in said
