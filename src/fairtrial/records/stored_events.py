"""Everything that a stored attempt did, as one list of events in the order of time."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fairtrial.core.durations import rounded
from fairtrial.core.events import Asserted, Connected, Logged, Said, ToolUsed, TraceEvent
from fairtrial.core.turns import Message
from fairtrial.records.artifacts import LOG_LIMIT, load_text, load_turns
from fairtrial.records.format import Attempt, TurnRecord
from fairtrial.records.traces import DAMAGE, ShortTraces, load_trace_file


class StoredTimeline(NamedTuple):
    events: list[TraceEvent]
    turns: list[TurnRecord]
    has_trace: bool
    note: str
    """What it lacks, and why."""


def load_timeline(root: Path, attempt: Attempt, short_traces: ShortTraces) -> StoredTimeline:
    try:
        turns, traced = load_turns(root, attempt), _traced_events(root, attempt, short_traces)
    except (OSError, *DAMAGE):
        note = f"The files in {attempt.artifacts} are gone or damaged. This is the brief form that the journal has."
        return _without_trace(root, attempt, attempt.turns, note)
    if traced is None:
        # Only the turns of format 1 lack their seconds.
        had_trace = any(turn.seconds is not None for turn in turns)
        cause = "This attempt's trace is gone" if had_trace else "This attempt was stored without a trace"
        return _without_trace(root, attempt, turns, f"{cause}, so it has no times and no model calls.")
    for event in traced:
        event.at = rounded(event.at)
    of_turns, starts = [event for turn in turns for event in _events_of(turn)], {turn.at for turn in turns}
    # Events of one microsecond keep this order. A turn begins after its phase has, and ends before the next.
    events = [each for each in of_turns if each.at not in starts] + traced
    events += [each for each in of_turns if each.at in starts]
    note = ""
    if attempt.regraded_from:
        note = f"This is a regrade of {attempt.regraded_from}. The agent's turns are the recorded ones."
    return StoredTimeline(sorted(events, key=lambda event: event.at), turns, has_trace=True, note=note)


def _without_trace(root: Path, attempt: Attempt, turns: list[TurnRecord], note: str) -> StoredTimeline:
    events = [event for turn in turns for event in _events_of(turn)]
    return StoredTimeline([*events, *_untimed_events(root, attempt)], turns, has_trace=False, note=note)


def _traced_events(root: Path, attempt: Attempt, short_traces: ShortTraces) -> list[TraceEvent] | None:
    events = load_trace_file(root, attempt)
    # An attempt that is adopted, or that a regrade leaves as it was, is copied without its short trace.
    for source in (attempt.id, attempt.carried_from, attempt.regraded_from):
        if events is None and source:
            events = short_traces.of(source)
    return events


def _events_of(turn: TurnRecord) -> Iterator[TraceEvent]:
    yield Said("user", turn.prompt, at=turn.at)
    # A message whose time is not known happened by the time of the next one.
    at = turn.ended_at
    events: list[TraceEvent] = []
    transcript = turn.transcript
    if not transcript:
        transcript = [Message("tool", tool_call=call) for call in turn.tool_calls]
        transcript += [Message("assistant", turn.text)] if turn.text else []
    for message in reversed(transcript):
        at = min(message.at or at, at)
        if message.tool_call:
            events.append(ToolUsed(message.tool_call, at=at))
        else:
            events.append(Said(message.role, message.text, at=at))
    yield from reversed(events)


def _untimed_events(root: Path, attempt: Attempt) -> Iterator[TraceEvent]:
    for decision in attempt.egress:
        yield Connected(decision.host, decision.port, decision.allowed, decision.reason, at=0)
    for line in load_text(root, attempt, "log.txt", LOG_LIMIT).splitlines():
        yield Logged("stdout", line, at=0)
    for assertion in attempt.assertions:
        yield Asserted(assertion, at=0)
