"""An attempt's trace as it is stored. Its messages and tool calls are not in it, since its turns have them.

A short trace is in the attempt's line of the journal. Any other is in a file that holds each value once.
"""

import gzip
import hashlib
import math
import re
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from fairtrial.core import secrets
from fairtrial.core.events import ModelCall, TraceEvent
from fairtrial.core.text import OUTPUT_LIMIT, clip
from fairtrial.records.format import Attempt, TurnRecord
from fairtrial.records.record import runs_folder

TRACE_FILE = "trace.json.gz"
SHORT_TRACE = 4000
TRACE_LIMIT = 256 * 2**20
"""Of the distinct content of an attempt's model calls. Past it, each further text is cut to SHARED_TEXT."""
SHARED_TEXT = 200
MESSAGE_DEPTH = 2
"""A request has fields, and a field has messages. An object within one is not worth sharing."""
DEEPEST = 200
DAMAGE = (EOFError, UnicodeDecodeError, zlib.error, gzip.BadGzipFile, msgspec.DecodeError)
"""What reading a damaged file raises."""
_AS_GZIP = 31
_ATTEMPT_ID = re.compile(rb'"id": ?"([^"]*)"')
_ENCODER = msgspec.json.Encoder()


class _TraceFile(msgspec.Struct):
    values: list[Any]
    """Each message, list and long text of the model calls. Wherever one stood, there is `[its position here]`."""
    events: list[TraceEvent]


class _Line(msgspec.Struct):
    events: list[TraceEvent] | None = None


def short_form(events: Sequence[TraceEvent]) -> bytes:
    """Empty when the trace needs a file."""
    encoded = _ENCODER.encode(events)
    return encoded if len(encoded) <= SHORT_TRACE else b""


class Packer:
    """Makes a trace file. Requests are most of it, and can be packed while their attempt goes on."""

    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        self._values, self._secrets = _Values(), secrets.count()
        self._stream = zlib.compressobj(level=1, wbits=_AS_GZIP)
        self._parts = [self._stream.compress(b'{"values":[')]

    def add_ahead(self, call: ModelCall) -> None:
        self._values.add(call.request)
        self._parts.append(self._stream.compress(self._values.take()))

    def finish(self, events: Sequence[TraceEvent]) -> bytes:
        if self._secrets != secrets.count():
            # What has been packed may hold the new one.
            self._start()
        stored = []
        for event in events:
            if isinstance(event, ModelCall):
                event = msgspec.structs.replace(
                    event,
                    model=clip(event.model, SHARED_TEXT),
                    agent=clip(event.agent, SHARED_TEXT),
                    request=self._values.add(event.request),
                    response=self._values.add(event.response),
                )
            stored.append(event)
        rest = b'%s],"events":%s}' % (self._values.take(), _ENCODER.encode(stored))
        return b"".join([*self._parts, self._stream.compress(rest), self._stream.flush()])


class _Values:
    """Masks JSON values, and gives equal ones the same position."""

    def __init__(self) -> None:
        self._positions: dict[bytes, int] = {}
        """By a digest of the value."""
        self._new: list[bytes] = []
        self._by_identity: dict[int, list[int]] = {}
        """A request shares the objects of the messages that it repeats, so most are walked only once."""
        self._room = TRACE_LIMIT

    def add(self, value: Any, depth: int = 0) -> Any:
        kind = type(value)
        if kind is str and len(value) <= SHARED_TEXT:
            return clip(value, OUTPUT_LIMIT)
        if kind not in (str, dict, list):
            return value
        if depth > DEEPEST:
            return "[cut]"
        if depth > MESSAGE_DEPTH:
            opened = self._opened(value, depth + 1)
            return opened if kind is dict else [self._position(opened)]
        identity = id(value)
        if identity not in self._by_identity:
            self._by_identity[identity] = [self._position(self._opened(value, depth + 1))]
        return self._by_identity[identity]

    def _opened(self, value: str | dict[str, Any] | list[Any], depth: int) -> Any:
        if isinstance(value, str):
            return clip(value, OUTPUT_LIMIT if self._room > 0 else SHARED_TEXT)
        if isinstance(value, dict):
            return {clip(name, OUTPUT_LIMIT): self.add(item, depth) for name, item in value.items()}
        return [self.add(item, depth) for item in value]

    def _position(self, value: Any) -> int:
        encoded = _ENCODER.encode(value)
        key = hashlib.sha256(encoded).digest()
        if key not in self._positions:
            self._new += [b",", encoded] if self._positions else [encoded]
            self._positions[key] = len(self._positions)
            self._room -= len(encoded)
        return self._positions[key]

    def take(self) -> bytes:
        """The next part of the JSON list of all values."""
        new, self._new = self._new, []
        return b"".join(new)


def load_trace_file(root: Path, attempt: Attempt) -> list[TraceEvent] | None:
    """None when the attempt has no such file."""
    path = root / (attempt.artifacts or "") / TRACE_FILE
    if not attempt.artifacts or not path.exists():
        return None
    file = msgspec.json.decode(gzip.decompress(path.read_bytes()), type=_TraceFile)
    try:
        return _with_values_put_back(file)
    except (LookupError, TypeError):
        raise EOFError("it refers to a value that it does not have") from None


def _with_values_put_back(file: _TraceFile) -> list[TraceEvent]:
    values = file.values

    def whole(item: Any) -> Any:
        if isinstance(item, dict):
            return {name: whole(inner) for name, inner in item.items()}
        return values[item[0]] if isinstance(item, list) else item

    # A value refers only to earlier ones.
    for position, value in enumerate(values):
        values[position] = list(map(whole, value)) if isinstance(value, list) else whole(value)
    for event in file.events:
        if isinstance(event, ModelCall):
            event.request, event.response = whole(event.request), whole(event.response)
    return file.events


class ShortTraces:
    """Those in a project's journals, as they were when each was first asked for."""

    def __init__(self, root: Path) -> None:
        self._runs = runs_folder(root)
        self._starts: dict[str, dict[bytes, int]] = {}
        """By run and by attempt, where its last line starts."""

    def of(self, attempt_id: str) -> list[TraceEvent] | None:
        """None when the attempt's line has none, or its run is gone."""
        run = attempt_id.partition("/")[0]
        path = self._runs / run / "journal.jsonl"
        if not path.exists():
            return None
        with path.open("rb") as journal:
            if run not in self._starts:
                self._starts[run] = _starts_in(journal)
            start = self._starts[run].get(attempt_id.encode())
            if start is None:
                return None
            journal.seek(start)
            return msgspec.json.decode(journal.readline(), type=_Line).events


def _starts_in(journal: Iterable[bytes]) -> dict[bytes, int]:
    starts, start = {}, 0
    for line in journal:
        if line.endswith(b"\n") and (found := _ATTEMPT_ID.search(line)):
            starts[found[1]] = start
        start += len(line)
    return starts


def model_calls_by_turn(turns: Sequence[TurnRecord], events: Sequence[TraceEvent]) -> list[list[ModelCall]]:
    """The agent's calls that were answered."""
    calls = [each for each in events if isinstance(each, ModelCall) and each.agent != "judge" and not each.error]
    in_order = sorted(range(len(calls)), key=lambda position: calls[position].at)
    times = [calls[position].at for position in in_order]
    by_turn = []
    for turn in turns:
        within = in_order[bisect_left(times, turn.at) : bisect_right(times, turn.ended_at or math.inf)]
        by_turn.append([calls[position] for position in sorted(within)])
    return by_turn
