"""Text from users and agents, made safe to keep and to show."""

import re
from collections.abc import Sequence

from fairtrial.core import secrets

OUTPUT_LIMIT = 8 * 2**20

_SHORTEST_CUT_OUTPUT = 2**13
"""In characters. A shorter text that has the mark only quotes it."""
CUT_MARK = re.compile(r"\n\[cut: about [\d,]+ bytes\]\n")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def clip(text: str, limit: int) -> str:
    """Masked, valid as UTF-8, and cut in the middle to about `limit` bytes."""
    text = text and secrets.mask(text)
    if len(text) <= limit and text.isascii():
        return text
    output = BoundedOutput(limit)
    output.add(text.encode(errors="replace"))
    return output.text()


def cut_mark(text: str) -> re.Match[str] | None:
    """The mark that stands where the middle of a long text was."""
    return CUT_MARK.search(text) if len(text) > _SHORTEST_CUT_OUTPUT else None


def printable(text: str) -> str:
    """Without terminal escape codes, and with other control characters spelled out."""
    text = secrets.ESCAPES.sub("", text).replace("\r\n", "\n")
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str, width: int = 200) -> str:
    text = " ".join(printable(secrets.mask(text)).split())
    return text if len(text) <= width else text[: width - 1] + "…"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class BoundedOutput:
    """The start and the end of a stream of any length.

    Output within the limit is kept as it is, so that assertions see what was really printed.
    """

    def __init__(self, limit: int = OUTPUT_LIMIT) -> None:
        self._limit = limit
        # Keep a margin, so that a secret lying across a cut is still whole when it is masked.
        self._keep = limit // 2 + secrets.longest() + 1
        self._head = bytearray()
        self._tail = bytearray()
        self.size = 0

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        room = self._keep - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[: -self._keep]

    def text(self) -> str:
        if self.size <= 2 * self._keep:
            return (self._head + self._tail).decode(errors="replace")
        margin = self._keep - self._limit // 2
        head = secrets.mask_bytes(bytes(self._head))[:-margin].decode(errors="ignore")
        tail = secrets.mask_bytes(bytes(self._tail))[margin:].decode(errors="ignore")
        return f"{head}\n[cut: about {self.size - self._limit:,} bytes]\n{tail}"


def listed(names: Sequence[str], most: int = 10) -> str:
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return ", ".join(names)
