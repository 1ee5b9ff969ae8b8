"""Counts the connections that an attempt's code opens. An agent that opens none has no model that we do not see."""

import sys
from functools import cache
from typing import Any

from fairtrial.core.calling import current_lane


@cache
def watch_connections() -> None:
    sys.addaudithook(_note_connection)


def _note_connection(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "socket.connect" and (lane := current_lane.get()):
        lane.connections += 1
