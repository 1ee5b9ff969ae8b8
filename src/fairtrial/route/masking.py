"""Keeps the provider's key out of its reply, also when a stream spells it out over several events."""

import functools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fairtrial.core.secrets import MASK, SHORTEST

SHORTEST_KEY = 3 * SHORTEST
"""A shorter, made-up key could also be an ordinary word."""
TELLING_START = 16
"""More than all keys of a provider have in common, such as `sk-ant-api03-`."""
MOST_HELD_LINES = 200
"""A text that has not gone on within these is taken to have ended."""


@dataclass
class _Line:
    data: bytes
    event: Any
    is_changed: bool = False

    def written(self) -> bytes:
        if not self.is_changed:
            return self.data
        label = b"data: " if self.data.startswith(b"data:") else b""
        return label + json.dumps(self.event).encode() + self.data[len(self.data.rstrip()) :]


class _Piece(NamedTuple):
    """A string in an event."""

    line: _Line
    holder: dict[str, Any]
    name: str

    @property
    def text(self) -> str:
        return str(self.holder[self.name])

    def write(self, text: str) -> None:
        self.holder[self.name] = text
        if self.name == "token" and "bytes" in self.holder:
            # Log probabilities spell a token again: as bytes, and among its alternatives.
            self.holder.update(bytes=list(text.encode(errors="replace")), top_logprobs=[])
        self.line.is_changed = True


@dataclass
class _Start:
    """A text that so far ends in the first `length` characters of the key."""

    length: int = 0
    pieces: list[_Piece] = field(default_factory=list)

    def erase(self, count: int) -> None:
        for piece in reversed(self.pieces):
            text = piece.text
            if count > 0:
                piece.write(text[:-count])
            count -= len(text)


class KeyMask:
    """Lines come out as they went in, unless they hold the key. They wait only while a text may be ending in it."""

    def __init__(self, key: str) -> None:
        self.masked = bytearray()
        """All that has come out so far."""
        self._key = key if len(key) >= SHORTEST_KEY else ""
        self._held: list[_Line] = []
        self._starts: dict[object, _Start] = {}

    def add(self, data: bytes, event: Any) -> None:
        """A line of a stream, or a whole reply, and its JSON if it has any. That is masked in place."""
        if not self._key or not (self._starts or _signs_of(self._key).search(data)):
            self.masked += data
            return
        if event is None and not data.endswith((b"\n", b"\r")):
            data = self._broken_off(data)
        line = _Line(data, event)
        self._held.append(line)
        for text_id, piece in _pieces(line):
            self._follow(text_id, piece)
        if len(self._held) > MOST_HELD_LINES:
            self.flush()
        elif not any(start.pieces and start.length >= SHORTEST for start in self._starts.values()):
            self._let_out()

    def flush(self) -> None:
        """Wait no longer for the rest of a key. Should it come after all, it is still masked."""
        for start in self._starts.values():
            if start.pieces and start.length >= TELLING_START:
                start.erase(start.length)
                start.pieces[-1].write(start.pieces[-1].text + MASK)
            start.pieces = []
        self._let_out()

    def _follow(self, text_id: object, piece: _Piece) -> None:
        start = self._starts.pop(text_id, None) or _Start()
        text = self._key[: start.length] + piece.text
        found = text.find(self._key)
        if 0 <= found < start.length:
            start.erase(start.length - found)
            piece.write(text[found:].replace(self._key, MASK))
        elif found >= 0:
            piece.write(piece.text.replace(self._key, MASK))
        if found >= 0:
            start, text = _Start(), piece.text
        if length := _start_at_end(text, self._key):
            self._starts[text_id] = _Start(length, [*start.pieces[-length:], piece])

    def _broken_off(self, data: bytes) -> bytes:
        # No client can read half an event, and this one may have the rest of a key.
        if self._starts and re.match(rb"data:\s*\{", data):
            return b""
        data = data.replace(self._key.encode(), MASK.encode())
        return re.sub(re.escape(self._key[:TELLING_START].encode()) + rb"[\w-]*", MASK.encode(), data)

    def _let_out(self) -> None:
        for line in self._held:
            self.masked += line.written().replace(self._key.encode(), MASK.encode())
        self._held.clear()


@functools.cache
def _signs_of(key: str) -> re.Pattern[bytes]:
    """The start of the key, a JSON string that ends in less of it, or an escape that may hide it."""
    short_starts = [re.escape(key[:length]) + '"(?!:)' for length in range(1, SHORTEST)]
    return re.compile("|".join([re.escape(key[:SHORTEST]), *short_starts, r"\\u00[2-7]", r"\\/"]).encode())


def _start_at_end(text: str, key: str) -> int:
    """How many of the key's first characters the text ends in."""
    position = text.find(key[0], -len(key))
    while position >= 0:
        if key.startswith(text[position:]):
            return len(text) - position
        position = text.find(key[0], position + 1)
    return 0


def _pieces(line: _Line) -> Iterator[tuple[object, _Piece]]:
    """Each string, with the text that it continues.

    On every wire, the pieces of one text have the same field name, within the same choice, tool call or item. Anthropic
    numbers its blocks at the top of an event, but those follow one another, and clients join them.
    """
    waiting: list[tuple[Any, tuple[str, ...]]] = [(line.event, ())]
    while waiting:
        value, place = waiting.pop()
        if isinstance(value, list):
            waiting += [(item, place) for item in reversed(value) if isinstance(item, dict)]
        elif isinstance(value, dict):
            index = value.get("output_index" if value is line.event else "index")
            place = (*place, str(index or value.get("thought") or ""))
            for name, item in list(value.items()):
                if item and isinstance(item, str):
                    yield (place, name), _Piece(line, value, name)
                elif isinstance(item, dict | list):
                    waiting.append((item, place))
