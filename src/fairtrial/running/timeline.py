"""The one place to which every part of an attempt sends its events."""

import time

from fairtrial.core.events import Doing, Event, Logged, Metered, Phase
from fairtrial.planning.plan import Job
from fairtrial.running.events import Sink, Stepped
from fairtrial.running.fold import Fold


class Timeline:
    def __init__(self, job: Job, sink: Sink) -> None:
        self.began = time.monotonic()
        self.phase = ""
        self.fold = Fold(job)
        self._job, self._sink = job, sink

    def emit(self, event: Event) -> None:
        """From any thread."""
        event.at = round(event.at - self.began, 6)
        self.fold.add(event)
        if isinstance(event, (Phase, Logged, Doing, Metered, Stepped)):
            self._sink.emit(self._job, event)

    def enter(self, phase: str) -> None:
        if phase != self.phase:
            self.phase = phase
            self.emit(Phase(phase))
