"""Messages to and from the host. Each is an id and a list of byte strings."""

from __future__ import annotations

import _thread
import os

incoming = open(os.dup(0), "rb")  # noqa: SIM115
outgoing = open(os.dup(1), "wb")  # noqa: SIM115
sending = _thread.allocate_lock()


def send(request: int, *fields: bytes) -> None:
    with sending:
        outgoing.write(request.to_bytes(4, "big") + len(fields).to_bytes(4, "big"))
        for field in fields:
            outgoing.write(len(field).to_bytes(4, "big"))
            outgoing.write(field)
        outgoing.flush()


def number() -> int:
    data = incoming.read(4)
    if len(data) < 4:
        raise EOFError
    return int.from_bytes(data, "big")
