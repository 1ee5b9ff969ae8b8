"""The one place to which every part of an attempt sends its events."""

import time
from collections.abc import Iterable
from typing import Any, get_args

import msgspec

from fairtrial.core.events import Phase, TraceEvent
from fairtrial.running.events import LiveEvent, Sink
from fairtrial.running.fold import FOLDS, Fold

_LIVE = frozenset(get_args(LiveEvent))


class Timeline(msgspec.Struct, eq=False):
    fold: Fold
    _sink: Sink
    began: float = msgspec.field(default_factory=time.monotonic)
    phase: str = "checking"
    """What the body is waiting for. Its own code runs in this first one."""

    def emit(self, event: Any) -> None:
        """From any thread."""
        kind = type(event)
        event.at -= self.began
        FOLDS[kind](self.fold, event)
        if kind in _LIVE:
            self._sink.emit(self.fold.job, event)

    def insert(self, events: Iterable[TraceEvent], seconds: float) -> None:
        """Recorded events, with their times already set. What happens next is later by the time that they took."""
        for event in events:
            FOLDS[type(event)](self.fold, event)
        self.began -= seconds

    def enter(self, phase: str) -> None:
        if phase != self.phase:
            self.phase = phase
            self.emit(Phase(phase))
