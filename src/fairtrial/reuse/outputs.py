"""The files that any run has written in the project, or has filled outside it. They are no inputs of another."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec


class Outputs:
    def __init__(self, root: Path) -> None:
        self._file = root / ".fairtrial" / "outputs.jsonl"
        self._added: set[str] = set()

    @cached_property
    def _stored(self) -> set[str]:
        with suppress(OSError, msgspec.DecodeError):
            return set(msgspec.json.Decoder(str).decode_lines(self._file.read_bytes()))
        return set()

    def __contains__(self, name: str) -> bool:
        return name in self._added or name in self._stored

    def add(self, name: str) -> None:
        """At once, since the run may be killed before it records anything more."""
        if name not in self:
            with suppress(OSError), self._file.open("ab") as file:
                file.write(msgspec.json.encode(name) + b"\n")
                self._added.add(name)
