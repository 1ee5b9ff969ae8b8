"""How much of a provider's rate limit a run uses, over the whole process's wall time."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from measuring import BIN, Command, medians, project

COUNT = 200
AT_ONCE = 50
RATE = 10


class FixedWindow:
    """Stricter than a token bucket, which saves up what is not used."""

    def __init__(self) -> None:
        self._second = self._used = 0
        self._counting = threading.Lock()

    def admits(self) -> bool:
        with self._counting:
            if (second := int(time.monotonic())) != self._second:
                self._second, self._used = second, 0
            self._used += 1
            return self._used <= RATE


def limited(scratch: Path) -> Iterator[tuple[str, str, float, float]]:
    from support.model import Model, Status

    for how, headers in (("with", {"retry-after": "1"}), ("without", {})):
        window, refusal = FixedWindow(), Status(429, headers)
        with closing(Model()) as model:
            model.script = lambda _, window=window, refusal=refusal: "done" if window.admits() else refusal
            # An infra error makes the command exit 3, which ends the benchmark.
            run = [BIN / "fairtrial", "run", "--concurrency", AT_ONCE]
            [ours] = medians(Command(run, project(scratch, "limited"), model.env | {"COUNT": COUNT}))
            refused = 1 - model.answered / len(model.requests)
        share = COUNT / ours.wall / RATE
        figures = f"{ours.wall:.2f} s, {share:.0%} of the rate; {refused:.0%} of calls refused"
        yield f"{COUNT} attempts at {RATE} calls a second, {how} Retry-After, of 20 s", figures, 1 / share, 1 / 0.9
