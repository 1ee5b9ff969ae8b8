"""Filters that give some system calls another answer, in this thread and in all that it starts."""

from __future__ import annotations

import os
import sys

from . import libc

_NAMES = "architecture seccomp rename renameat renameat2 fsync fdatasync sync syncfs setgroups setresuid setresgid"
_NUMBERS = {
    "x86_64": (0xC000003E, 317, 82, 264, 316, 74, 75, 162, 306, 116, 117, 119),
    "aarch64": (0xC00000B7, 277, None, 38, 276, 82, 83, 81, 267, 159, 147, 149),
}
CALLS = {name: number for name, number in zip(_NAMES.split(), _NUMBERS.get(os.uname().machine, ())) if number}  # noqa: B905
SUCCEED, NOTIFY = 0x00050000, 0x7FC00000
_ALLOW = 0x7FFF0000
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_SET_FILTER, _NO_SLOWDOWN = 1, 4


def install(names: tuple[str, ...], answer: int, flags: int = 0) -> int:
    """Raises OSError where the system does not allow it."""
    if sys.platform != "linux" or not CALLS:
        raise OSError("There is no seccomp here")
    calls = [CALLS[name] for name in names if name in CALLS]
    steps = [(_LOAD, 0, 0, 4), (_JUMP_IF_EQUAL, 0, len(calls) + 1, CALLS["architecture"]), (_LOAD, 0, 0, 0)]
    steps += [(_JUMP_IF_EQUAL, len(calls) - position, 0, number) for position, number in enumerate(calls)]
    steps += [(_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, answer)]
    code = b"".join(packed(kind, 2) + bytes([yes, no]) + packed(value, 4) for kind, yes, no, value in steps)
    program = packed(len(steps), 8) + packed(libc.address_of(code), 8)
    return libc.call("syscall", CALLS["seccomp"], _SET_FILTER, flags | _NO_SLOWDOWN, program)


def packed(value: int, size: int) -> bytes:
    return value.to_bytes(size, sys.byteorder)
