"""The one place to which every part of an attempt sends its events."""

import time
from typing import Any, get_args

from fairtrial.core.events import Phase
from fairtrial.planning.plan import Job
from fairtrial.running.events import LiveEvent, Sink
from fairtrial.running.fold import FOLDS, Fold

_LIVE = frozenset(get_args(LiveEvent))


class Timeline:
    def __init__(self, job: Job, sink: Sink) -> None:
        self.began = time.monotonic()
        self.phase = "checking"
        """What the body is waiting for. Its own code runs in this first one."""
        self.fold = Fold(job)
        self._job, self._sink = job, sink

    def emit(self, event: Any) -> None:
        """From any thread."""
        event.at -= self.began
        FOLDS[type(event)](self.fold, event)
        if type(event) in _LIVE:
            self._sink.emit(self._job, event)

    def enter(self, phase: str) -> None:
        if phase != self.phase:
            self.phase = phase
            self.emit(Phase(phase))
