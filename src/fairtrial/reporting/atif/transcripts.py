"""Adds what the turns know and the model calls do not: prompts, how tools ended, and work that no model asked for."""

from collections import defaultdict, deque
from collections.abc import Sequence

from fairtrial.core.turns import Message, ToolCall
from fairtrial.records.format import TurnRecord
from fairtrial.reporting.atif.callers import Callers
from fairtrial.reporting.atif.threads import AT_THE_PROMPT, Draft, Thread, Use

SAME_MOMENT = 0.05
"""In seconds. The calls of a script have the time of the reply that held it, read from the clock a moment later."""


def add_turns(callers: Callers, turns: Sequence[TurnRecord]) -> None:
    replies = [draft for thread in callers.threads for draft in thread.drafts if draft.call]
    replies.sort(key=_end_of)
    paired = _pair_calls(replies, turns)
    with_scripts = [draft for draft in replies if any(use.recorded is None for use in draft.uses)]
    for number, turn in enumerate(turns):
        said = [draft.text for draft in callers.main.drafts if draft.call and draft.turn == number]
        callers.main.drafts.append(Draft("user", number, AT_THE_PROMPT, text=turn.prompt))
        for message, at in _timed(turn):
            call = message.tool_call
            if call is None:
                if not said:
                    _add_words(callers.main, message, number, at)
            elif id(call) in paired:
                continue
            elif script := _script_of(message, with_scripts):
                script.inner_calls.append(call)
            else:
                _open_draft(callers.named(call.agent), number, at, after_calls=False).uses.append(Use(call, call))
        _end_turn(callers, turn, number, said)


def _end_of(draft: Draft) -> float:
    assert draft.call
    return draft.call.at + draft.call.seconds


def _pair_calls(replies: Sequence[Draft], turns: Sequence[TurnRecord]) -> set[int]:
    """Gives each call that a model asked for its record. Returns the identities of those records."""
    # Some servers use one id again and again, so equal ids are paired in order.
    by_id: dict[str | None, deque[ToolCall]] = defaultdict(deque)
    for turn in turns:
        for call in turn.tool_calls:
            by_id[call.id].append(call)
    uses = [use for draft in replies for use in draft.uses]
    for use in uses:
        if use.asked.id and by_id[use.asked.id]:
            use.recorded = by_id[use.asked.id].popleft()
    for use in uses:
        use.recorded = use.recorded or _take_without_id(use.asked, by_id[None])
    return {id(use.recorded) for use in uses if use.recorded}


def _take_without_id(asked: ToolCall, records: deque[ToolCall]) -> ToolCall | None:
    for position, record in enumerate(records):
        # A turn has an MCP tool as `server.tool`, whatever the model called it.
        if record.input == asked.input and (record.name == asked.name or record.kind == "mcp"):
            del records[position]
            return record
    return None


def _timed(turn: TurnRecord) -> list[tuple[Message, float]]:
    """A message whose time is not known happened by the time of the next one."""
    timed, at = [], turn.ended_at
    for message in reversed(turn.transcript):
        at = min(message.at or at, at)
        timed.append((message, at))
    return timed[::-1]


def _script_of(message: Message, with_scripts: Sequence[Draft]) -> Draft | None:
    """A turn lists the calls of a script in place of the script, which is why that has no record."""
    nearest = min(with_scripts, key=lambda draft: abs(_end_of(draft) - message.at), default=None)
    if nearest and message.at and abs(_end_of(nearest) - message.at) < SAME_MOMENT:
        return nearest
    return None


def _open_draft(thread: Thread, turn: int, at: float, after_calls: bool) -> Draft:
    """Words and the one tool call that follows them make a step. Nothing says which calls were made together."""
    last = thread.drafts[-1] if thread.drafts else None
    if last and last.source == "agent" and last.turn == turn and last.call is None:
        if after_calls or not (last.uses or last.outputs):
            return last
    thread.drafts.append(Draft("agent", turn, at))
    return thread.drafts[-1]


def _add_words(main: Thread, message: Message, turn: int, at: float) -> None:
    if message.role == "user":
        main.drafts.append(Draft("user", turn, at, text=message.text))
        return
    draft = _open_draft(main, turn, at, after_calls=message.role == "tool")
    if message.role == "tool":
        draft.outputs.append(message.text)
    elif message.role == "reasoning":
        draft.reasoning = _joined(draft.reasoning, message.text)
    else:
        draft.text = _joined(draft.text, message.text)


def _joined(first: str, second: str) -> str:
    return f"{first}\n\n{second}" if first else second


def _end_turn(callers: Callers, turn: TurnRecord, number: int, said: list[str]) -> None:
    main = callers.main
    own = [draft for draft in main.drafts if draft.source == "agent" and draft.turn == number]
    own.sort(key=lambda draft: draft.at)
    answer = turn.text.strip()
    # A program may answer with other words than its model's.
    is_new = bool(answer) and not any(draft.text.strip().endswith(answer) for draft in own)
    is_new = is_new and not "".join(said).strip().endswith(answer)
    reported = turn.usage if number not in callers.paid_turns else None
    if is_new or (not own and (turn.finished or reported)):
        own.append(Draft("agent", number, turn.ended_at, text=turn.text))
        main.drafts.append(own[-1])
    if reported:
        own[-1].usage = reported
        own[-1].note = "The metrics are those of the whole turn, since its record has none for single model calls."
