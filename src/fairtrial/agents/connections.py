"""Counts the connections that an attempt's code opens. An agent that opens none has no model that we do not see."""

from types import FrameType
from typing import Any

from fairtrial.core.audits import listen
from fairtrial.core.calling import current_lane


def watch_connections() -> None:
    listen(["socket.connect"], _note_connection)


def _note_connection(event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
    if lane := current_lane.get():
        lane.connections += 1
