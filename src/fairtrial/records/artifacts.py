"""An attempt's turns as they are stored: briefly in the journal, and whole in files beside it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from fairtrial.agents.transcripts import as_text
from fairtrial.core.secrets import mask_bytes
from fairtrial.core.text import OUTPUT_LIMIT, clip, printable
from fairtrial.core.turns import FileChange, Message, ToolCall, Turn
from fairtrial.core.values import plain
from fairtrial.records.format import Attempt, TurnRecord

BRIEF_TEXT = 2000
BRIEF_ITEMS = 50


class TakenTurn(NamedTuple):
    record: TurnRecord
    changes: Sequence[FileChange]


class _StoredChange(msgspec.Struct):
    path: bytes
    """Apart from the rest, since a file's name need not be valid text."""
    change: FileChange


def store_turns(taken: Sequence[TakenTurn], log: str, always: bool) -> tuple[list[TurnRecord], dict[str, bytes]]:
    """The turns for the journal, and the files that hold the rest. A short, clean pass needs no files."""
    whole = [each.record for each in taken]
    brief = list(map(_brief, whole))
    changes = [change for each in taken for change in each.changes]
    files = {"log.txt": printable(log).encode()} if log else {}
    if whole and (always or files or brief != whole or changes):
        files["turns.json"] = msgspec.json.encode(whole)
        text = "\n\n".join(as_text(turn.prompt, turn.transcript or _implied(turn)) for turn in whole)
        files["transcript.txt"] = printable(text).encode() + b"\n"
    if changes:
        files["changes.msgpack"] = msgspec.msgpack.encode([list(map(_stored, each.changes)) for each in taken])
    if patch := "".join([change.patch for change in changes]):
        files["diff.patch"] = mask_bytes(patch.encode(errors="replace"))
    return brief, files


def load_turns(root: Path, attempt: Attempt) -> list[TurnRecord]:
    """Raises OSError when the attempt's files are gone."""
    turns = attempt.turns
    if attempt.artifacts and turns:
        turns = msgspec.json.decode((root / attempt.artifacts / "turns.json").read_bytes(), type=list[TurnRecord])
    return [replace(turn, transcript=turn.transcript or _implied(turn)) for turn in turns]


def load_changes(root: Path, attempt: Attempt) -> list[list[FileChange]]:
    """One list for each turn."""
    path = root / (attempt.artifacts or "") / "changes.msgpack"
    if not attempt.artifacts or not (path.exists() or any(turn.changed for turn in attempt.turns)):
        return [[] for _ in attempt.turns]
    stored = msgspec.msgpack.decode(path.read_bytes(), type=list[list[_StoredChange]])
    return [[replace(each.change, path=os.fsdecode(each.path)) for each in turn] for turn in stored]


def load_text(root: Path, attempt: Attempt, name: str, limit: int) -> str:
    path = root / (attempt.artifacts or "") / name
    return clip(path.read_text(errors="replace"), limit) if attempt.artifacts and path.exists() else ""


def _implied(turn: TurnRecord) -> list[Message]:
    return [Message("assistant", turn.text)] if turn.text else []


def take_down(turn: Turn, changes: Sequence[FileChange], given: str, finished: bool) -> TakenTurn:
    """At once, since the agent or the body may go on to change the objects in the turn."""
    record = TurnRecord(
        clip(turn.prompt, OUTPUT_LIMIT),
        clip(turn.text, OUTPUT_LIMIT),
        None if turn.output is None else plain(turn.output),
        None if turn.interrupt is None else plain(turn.interrupt),
        [_call(call, OUTPUT_LIMIT) for call in turn.tool_calls],
        [clip(change.path, 1000) for change in turn.diff.changes],
        turn.usage,
        given=given,
        finished=finished,
    )
    after_prompt = turn.transcript[1:]
    if len(after_prompt) > bool(turn.text) or (after_prompt and after_prompt[0].text is not turn.text):
        record.transcript = [
            Message(
                each.role,
                clip(each.text, OUTPUT_LIMIT),
                each.tool_call and _call(each.tool_call, OUTPUT_LIMIT),
            )
            for each in after_prompt
        ]
    record.inexact = _why_inexact(turn, changes, record)
    return TakenTurn(record, changes)


def _why_inexact(turn: Turn, changes: Sequence[FileChange], record: TurnRecord) -> str:
    for kept, original in ((record.output, turn.output), (record.interrupt, turn.interrupt)):
        if type(kept) is not type(original) or not _same(kept, original):
            return "its output or interrupt was not plain JSON data"
    if record.text != turn.text or not _same(record.tool_calls, turn.tool_calls):
        return "its answer or a tool call was cut or masked in the record"
    for change in changes:
        if change.status != "deleted" and change.kind != "folder":
            if change.content is None or mask_bytes(change.content) != change.content:
                return f"{clip(change.path, 200)} was too large to record, or held a secret"
    return ""


def _same(kept: object, original: object) -> bool:
    try:
        return bool(kept == original)
    except Exception:  # An array, for one, has no single answer.
        return False


def _call(call: ToolCall, limit: int) -> ToolCall:
    command = call.command and clip(call.command, limit)
    given, output = plain(call.input, limit), clip(str(call.output), limit)
    return ToolCall(clip(call.name, 200), given, output, call.failed, call.kind, command, call.exit_code)


def _brief(turn: TurnRecord) -> TurnRecord:
    if not (turn.tool_calls or turn.transcript or turn.changed or turn.output or turn.interrupt):
        if len(turn.prompt) + len(turn.text) <= BRIEF_TEXT:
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
    )


def brief_value(value: object, limit: int = BRIEF_TEXT) -> object:
    """Plain data as it is, or the start and end of its JSON when that is long."""
    if isinstance(value, str):
        return clip(value, limit)
    encoded = msgspec.json.encode(value)
    return value if len(encoded) <= limit else clip(encoded.decode(), limit)


def _stored(change: FileChange) -> _StoredChange:
    content = change.content and mask_bytes(change.content)
    masked = replace(change, path="", content=content, patch=clip(change.patch, OUTPUT_LIMIT))
    return _StoredChange(mask_bytes(os.fsencode(change.path)), masked)
