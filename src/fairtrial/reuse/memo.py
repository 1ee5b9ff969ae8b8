"""Digests that are kept between runs, so that a file is read again only when it has been touched."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

_SETTLED_NS = 10**9
"""A second write within one tick of the file system's clock would leave a newer file's times as they are."""


class Memo:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._is_changed = False

    @cached_property
    def _known(self) -> dict[bytes, tuple[str, str]]:
        try:
            return msgspec.msgpack.decode(self._file.read_bytes(), type=dict[bytes, tuple[str, str]])
        except (OSError, ValueError, msgspec.DecodeError):
            return {}

    def digest(self, path: str, facts: os.stat_result, take: Callable[[str], str]) -> str:
        key, stamp = os.fsencode(path), f"{facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns} {facts.st_ino}"
        known = self._known.get(key)
        if known and known[0] == stamp:
            return known[1]
        digest = take(path)
        if time.time_ns() - facts.st_ctime_ns > _SETTLED_NS:
            self._known[key], self._is_changed = (stamp, digest), True
        return digest

    def save(self) -> None:
        if self._is_changed:
            draft = self._file.with_name(f"{self._file.name}.{os.getpid()}")
            with suppress(OSError):
                draft.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(msgspec.msgpack.encode(self._known))
                draft.replace(self._file)
            self._is_changed = False
