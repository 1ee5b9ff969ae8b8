"""An attempt's turns as they are stored: briefly in the journal, and whole in files beside it."""

import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from fairtrial.agents.pending import pending_in, without_answered
from fairtrial.agents.transcripts import as_text
from fairtrial.core.diffs import NO_DIFF, Diff, FileChange
from fairtrial.core.durations import rounded
from fairtrial.core.packed import must_be_withheld
from fairtrial.core.remains import Remains
from fairtrial.core.secrets import longest, mask, mask_bytes
from fairtrial.core.text import OUTPUT_LIMIT, clip, printable
from fairtrial.core.turns import Message, ToolCall, Turn, calls_in
from fairtrial.core.values import plain
from fairtrial.records.changes import CHANGES_FILE, Step, decode_steps, encode_steps
from fairtrial.records.format import Attempt, TurnRecord

LOG_LIMIT = 2**20
BRIEF_TEXT = 2000
BRIEF_ITEMS = 50
READ_TOOL_TEXT = 1000
"""Of each tool call in transcript.txt, which is for reading. turns.json has them whole."""


class TakenTurn(msgspec.Struct):
    record: TurnRecord
    diff: Diff
    remains: Remains | None = None
    given: Sequence[Step] = ()
    """What the body did to the sandbox since the turn before."""
    built: str | None = None
    had_secret: bool = False
    """The sandbox had one."""


def store_turns(taken: Sequence[TakenTurn], log: str, files: dict[str, bytes], always: bool) -> list[TurnRecord]:
    """Returns the turns for the journal, and adds the files that hold the rest. A short, clean pass needs none."""
    if len(taken) > 1:
        _list_each_call_once(taken)
    whole: list[TurnRecord] = []
    brief: list[TurnRecord] = []
    has_changes = False
    for each in taken:
        whole.append(each.record)
        brief.append(_brief(each.record))
        if each.diff is not NO_DIFF or each.given or each.remains:
            has_changes = True
    if log:
        files["log.txt"] = printable(log).encode()
    if whole and (always or files or brief != whole or has_changes):
        files["turns.json"] = msgspec.json.encode(list(map(_without_repeated_calls, whole)))
        text = "\n\n".join(as_text(turn.prompt, turn.transcript or _implied(turn), READ_TOOL_TEXT) for turn in whole)
        files["transcript.txt"] = printable(text).encode() + b"\n"
    if has_changes:
        files[CHANGES_FILE] = encode_steps(_steps(taken), any(each.had_secret for each in taken))
        if patch := "".join([each.diff for each in taken]):
            files["diff.patch"] = mask_bytes(patch.encode(errors="replace"))
    return brief


def _steps(taken: Sequence[TakenTurn]) -> Iterator[Step]:
    for each in taken:
        yield from each.given
        yield Step(by_agent=True, diff=each.diff, remains=each.remains)


def _list_each_call_once(taken: Sequence[TakenTurn]) -> None:
    """A call that awaited approval stays only in the last turn that has it."""
    waiting: list[TurnRecord] = []
    for turn in taken:
        if not turn.record.tool_calls:
            continue
        for earlier in waiting:
            calls = [message.tool_call for message in earlier.transcript]
            earlier.transcript, moved = without_answered(earlier.transcript, turn.record.tool_calls)
            for call in moved:
                position = next(at for at, each in enumerate(calls) if each is call)
                earlier.awaiting_at += (position,)
                del calls[position]
            earlier.tool_calls, earlier.awaiting = calls_in(earlier.transcript), (*earlier.awaiting, *moved)
        waiting = [record for record in (*waiting, turn.record) if pending_in(record.transcript)]


def _without_repeated_calls(turn: TurnRecord) -> TurnRecord:
    """Its tool messages stand for its `tool_calls`, in order."""
    return replace(turn, transcript=[replace(message, tool_call=None) for message in turn.transcript])


def load_turns(root: Path, attempt: Attempt) -> list[TurnRecord]:
    """Raises OSError when the attempt's files are gone."""
    turns = attempt.turns
    if attempt.artifacts and turns:
        turns = msgspec.json.decode((root / attempt.artifacts / "turns.json").read_bytes(), type=list[TurnRecord])
    for turn in turns:
        # In format 1 each message has its own copy.
        if turn.seconds is not None:
            places = [message for message in turn.transcript if message.role == "tool" and not message.text]
            for message, call in zip(places, turn.tool_calls, strict=False):
                message.tool_call = call
    return [replace(turn, transcript=turn.transcript or _implied(turn)) for turn in turns]


def load_steps(root: Path, attempt: Attempt) -> list[Step]:
    """One of the agent's for each turn, with the body's in between. Raises OSError when the files are gone."""
    path = root / (attempt.artifacts or "") / CHANGES_FILE
    if not attempt.artifacts or not (path.exists() or any(turn.changed or turn.ignored for turn in attempt.turns)):
        return [Step(by_agent=True, diff=NO_DIFF) for _ in attempt.turns]
    return decode_steps(path.read_bytes())


def load_changes(root: Path, attempt: Attempt) -> list[Sequence[FileChange]]:
    """The agent's, for each turn."""
    return [step.diff.recorded for step in load_steps(root, attempt) if step.by_agent]


def load_text(root: Path, attempt: Attempt, name: str, limit: int) -> str:
    path = root / (attempt.artifacts or "") / name
    return clip(path.read_text(errors="replace"), limit) if attempt.artifacts and path.exists() else ""


def _implied(turn: TurnRecord) -> list[Message]:
    return [Message("assistant", turn.text)] if turn.text else []


def record_of(
    turn: Turn, given: str, finished: bool, origin: float, started: float, had_secret: bool = False
) -> TakenTurn:
    """Made at once, since the agent or the body may go on to change the objects in the turn.

    `origin` and `started` are readings of the monotonic clock, from the start of the attempt and of the turn.
    """
    now = time.monotonic()
    record = TurnRecord(
        prompt=clip(turn.prompt, OUTPUT_LIMIT),
        text=clip(turn.text, OUTPUT_LIMIT),
        output=None if turn.output is None else plain(turn.output),
        interrupt=None if turn.interrupt is None else plain(turn.interrupt),
        tool_calls=[],
        changed=[],
        usage=turn.usage,
        given=given,
        finished=finished,
        at=rounded(started - origin),
        ended_at=rounded(now - origin),
        seconds=turn.seconds,
        stop=turn.stop,
        unknown=turn.unknown or None,
        guardrail=turn.guardrail and plain(turn.guardrail),
        written_keys=None if turn.written_keys is None else list(turn.written_keys),
    )
    for change in turn.diff.changes:
        record.changed.append(clip(change.path, 1000))
    if turn.diff.left_out:
        record.ignored = tuple(clip(folder, 1000) for folder in turn.diff.ignored[:BRIEF_ITEMS])
    for name in turn.skills:
        record.skills += (clip(name, 200),)
    is_only_the_answer = len(turn.transcript) == 2 and turn.text and turn.transcript[1].text is turn.text
    if not is_only_the_answer:
        for message in turn.transcript[1:]:
            call = message.tool_call and _call(message.tool_call, OUTPUT_LIMIT)
            at = rounded(message.at - origin) if started <= message.at <= now else 0
            record.transcript.append(Message(message.role, clip(message.text, OUTPUT_LIMIT), call, at))
        record.tool_calls = calls_in(record.transcript)
    masked = _first_with_secret(turn.diff) if turn.diff.recorded or turn.diff.left_out else ""
    record.inexact = _why_inexact(turn, record, masked, had_secret)
    return TakenTurn(record, turn.diff, had_secret=had_secret or bool(masked))


def _first_with_secret(diff: Diff) -> str:
    if not longest():
        return ""
    for change in diff.recorded:
        content, path = change.content or b"", os.fsencode(change.path)
        if mask_bytes(content) != content or mask_bytes(path) != path or must_be_withheld(content, had_secret=False):
            return change.path
    for each in diff.left_out:
        if mask(each.text) != each.text:
            return each.folder
    return ""


def _why_inexact(turn: Turn, record: TurnRecord, masked: str, had_secret: bool) -> str:
    """An output that is not plain data is added to the record with its classes, where that can be done."""
    if turn.output is not None or turn.interrupt is not None:
        from fairtrial.records.typed_values import NotExact, encoded, is_plain

        values = [turn.output, turn.interrupt]
        if not (_same([record.output, record.interrupt], values) and is_plain(values)):
            try:
                record.typed = encoded(values)
            except NotExact as why:
                return f"its output or interrupt {why}"
    if record.text != turn.text or (turn.tool_calls and not _same(record.tool_calls, turn.tool_calls)):
        return "its answer or a tool call was cut or masked in the record"
    if record.transcript and [each.text for each in record.transcript] != [each.text for each in turn.transcript[1:]]:
        return "a message was cut or masked in the record"
    if masked:
        return f"{clip(masked, 200)} held a secret"
    for change in turn.diff.recorded:
        if change.lacks_content:
            return f"{clip(change.path, 200)} was too large to record"
        if had_secret and must_be_withheld(change.content or b"", had_secret):
            return f"{clip(change.path, 200)} was not recorded, since it is an archive and the sandbox had a secret"
    if turn.diff.unseen:
        return str(turn.diff.unseen[0])
    return ""


def _same(kept: object, original: object) -> bool:
    try:
        return type(kept) is type(original) and bool(kept == original)
    except Exception:  # An array, for one, has no single answer.
        return False


def _call(call: ToolCall, limit: int) -> ToolCall:
    return replace(
        call,
        name=clip(call.name, 200),
        input=plain(call.input, limit),
        output=clip(str(call.output), limit),
        command=call.command and clip(call.command, limit),
        agent=clip(call.agent, 200),
        id=call.id and clip(call.id, 200),
    )


def _brief(turn: TurnRecord) -> TurnRecord:
    if not (turn.tool_calls or turn.transcript or turn.changed or turn.output or turn.interrupt or turn.awaiting):
        if len(turn.prompt) + len(turn.text) <= BRIEF_TEXT and turn.typed is None:
            return turn
    calls = [_call(replace(call, input=brief_value(call.input, 200)), 200) for call in turn.tool_calls[:BRIEF_ITEMS]]
    return replace(
        turn,
        prompt=clip(turn.prompt, BRIEF_TEXT),
        text=clip(turn.text, BRIEF_TEXT),
        output=brief_value(turn.output),
        interrupt=brief_value(turn.interrupt),
        tool_calls=calls,
        changed=turn.changed[:BRIEF_ITEMS],
        transcript=[],
        awaiting=(),
        awaiting_at=(),
        typed=turn.typed if turn.typed and brief_value(turn.typed) is turn.typed else None,
    )


def brief_value(value: object, limit: int = BRIEF_TEXT) -> object:
    """Plain data as it is, or the start and end of its JSON when that is long."""
    if isinstance(value, str):
        return clip(value, limit)
    encoded = msgspec.json.encode(value)
    return value if len(encoded) <= limit else clip(encoded.decode(), limit)
