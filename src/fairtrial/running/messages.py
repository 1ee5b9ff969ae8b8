"""The messages between a run and a worker on another machine."""

import msgspec

from fairtrial.records.format import StoredPlan
from fairtrial.records.journal import Finished
from fairtrial.records.sittings import Sighting
from fairtrial.running.events import LiveEvent


class _Message(msgspec.Struct, tag=True):
    pass


class Join(_Message):
    project: bytes
    plan: StoredPlan
    pending: list[int]
    """The first attempt's number of each cell that still has work."""
    variables: dict[str, str]
    secrets: list[str]


class SetUp(_Message):
    """An experiment's setup has run. What the attempts before it left in the process is to be undone."""

    variables: dict[str, str | None]
    """Those that it set, and as None those that it removed."""
    project: bytes
    """As it left it."""


class Start(_Message):
    number: int
    run_id: str


class Cancel(_Message):
    pass


class StopSpending(_Message):
    pass


class Ready(_Message):
    sandboxes: int
    problem: str | None = None


class Emitted(_Message):
    number: int
    event: LiveEvent


class Done(_Message):
    finished: Finished
    sightings: list[Sighting]


Message = Join | SetUp | Start | Cancel | StopSpending | Ready | Emitted | Done
_DECODER = msgspec.msgpack.Decoder(Message)


def framed(message: Message) -> bytes:
    body = msgspec.msgpack.encode(message)
    return len(body).to_bytes(4) + body


def take_messages(buffer: bytearray) -> list[Message]:
    """Removes the whole messages from the front of the buffer."""
    messages = []
    while len(buffer) >= 4 and len(buffer) >= (end := 4 + int.from_bytes(buffer[:4])):
        messages.append(_DECODER.decode(bytes(buffer[4:end])))
        del buffer[:end]
    return messages
