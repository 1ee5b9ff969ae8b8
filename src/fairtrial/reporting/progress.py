"""What is shown while attempts run, in every mode. The live view adds its drawing to this."""

import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from fairtrial.core.durations import spell
from fairtrial.core.events import Doing, Logged, Phase, Stream
from fairtrial.core.text import one_line
from fairtrial.planning.plan import Job
from fairtrial.records.format import Attempt, StepRecord
from fairtrial.reporting.styles import Line, Styled, dim, word
from fairtrial.reporting.terminal import Terminal
from fairtrial.running.events import LiveEvent, Stepped

MOST_HELD_LINES = 2000
MOST_LISTED = 500
"""In a larger run, a line for each pass would bury the failures."""


class Active(msgspec.Struct):
    job: Job
    began: float
    phase: str
    doing: str = ""
    held: deque[tuple[Stream, Line]] | None = None
    dropped: int = 0


class Progress:
    def __init__(self, terminal: Terminal) -> None:
        self.terminal, self.settings = terminal, terminal.settings
        self.active: dict[int, Active] = {}
        self.outcomes: Counter[str] = Counter()
        self.total = 0
        self.began = time.monotonic()
        self._name_cells = self._is_suite = self._is_check = self._shows_phases = self._lists_all = False

    @contextmanager
    def showing(self, total: int, name_cells: bool, kind: str) -> Iterator[None]:
        self.total, self._name_cells, self._is_suite = total, name_cells, kind == "app"
        # In a check a fail is often what is wanted, so its lines would mislead.
        self._is_check = kind == "check"
        is_plain = self.settings.ui == "plain" and not self._is_check
        self._lists_all = self._is_suite or (is_plain and (total <= MOST_LISTED or self.settings.verbose))
        self._shows_phases = self.settings.ui == "plain" and (self._is_suite or self.settings.verbose)
        self.outcomes, self.began = Counter(), time.monotonic()
        if self.settings.ui == "live" and total:
            from fairtrial.reporting.live import live_view

            with live_view(self):
                yield
            return
        done = threading.Event()
        if self.settings.ui == "plain" and self.settings.heartbeat:
            threading.Thread(target=self._beat, args=[done], daemon=True, name="fairtrial-heartbeat").start()
        try:
            yield
        finally:
            done.set()

    def _beat(self, done: threading.Event) -> None:
        while not done.wait(self.settings.heartbeat):
            active = list(self.active.values())
            rows = [
                f"{self.name_of(each.job)} ({each.phase}, {spell(time.monotonic() - each.began)})"
                for each in active[:3]
            ]
            more = f" and {len(active) - 3} more" if len(active) > 3 else ""
            self.terminal.show(
                [[dim(f"still running  {self.outcomes.total()}/{self.total} done · {', '.join(rows)}{more}")]]
            )

    def name_of(self, job: Job) -> str:
        cell = job.cell
        case = None if self._is_suite or job.case is None else f"› {one_line(job.case_key or '', 60)}"
        number = f"#{job.n}" if cell.runs > 1 else None
        return " ".join(filter(None, [cell.evaluation.name, case, number, f"({cell.label})" * self._name_cells]))

    def note(self, text: str) -> None:
        self.terminal.write([[dim(text)]], "stdout")

    def started(self, job: Job) -> None:
        self.active[job.number] = Active(job, time.monotonic(), "checking")

    def withdrawn(self, job: Job) -> None:
        self.active.pop(job.number, None)

    def owed_again(self) -> None:
        self.total += 1

    def show_event(self, job: Job, event: LiveEvent) -> None:
        """From any thread."""
        if type(event) is Phase:
            if row := self.active.get(job.number):
                row.phase, row.doing = event.phase, ""
            if self._shows_phases and event.phase != "checking":
                self.terminal.show([[dim(f"  …  {self.name_of(job)}: {event.phase}")]])
        elif isinstance(event, Logged):
            self._log(job, event.stream, event.text)
        elif isinstance(event, Doing):
            self._log(job, "agent", event.text)
        elif isinstance(event, Stepped):
            self._step(job, event.step)

    def _log(self, job: Job, stream: Stream, line: str) -> None:
        settings, row = self.settings, self.active.get(job.number)
        if stream == "agent" and row:
            row.doing = line
        is_brief = (settings.ui == "live" or self._is_check) and not settings.verbose
        if settings.output_logs == "none" or (stream == "agent" and is_brief):
            return
        prefix = f"[{self.name_of(job)}] " if settings.log_prefix == "task" else ""
        shown: Line = [Styled(prefix, "cyan"), dim(line) if stream == "agent" else line]
        if row and (settings.log_order == "grouped" or settings.output_logs == "errors-only"):
            row.held = row.held or deque(maxlen=MOST_HELD_LINES)
            row.dropped += len(row.held) == MOST_HELD_LINES
            row.held.append((stream, shown))
        elif settings.output_logs == "full":
            self.terminal.write([shown], stream)

    def _step(self, job: Job, step: StepRecord) -> None:
        self.terminal.show([["  ", word(step.outcome, 13), dim(f"{self.name_of(job)} › "), step.name]])

    def finished(self, job: Job, attempt: Attempt) -> None:
        row = self.active.pop(job.number, None)
        self.outcomes[attempt.outcome] += 1
        if row and row.held and (self.settings.output_logs == "full" or attempt.outcome != "pass"):
            if row.dropped:
                self.terminal.write(
                    [[dim(f"[{self.name_of(job)}] {row.dropped:,} earlier lines are in its log.txt")]], "stdout"
                )
            for stream, line in row.held:
                self.terminal.write([line], stream)
        if attempt.outcome == "pass" and not self._lists_all:
            return
        ui = None if self._is_check else self.settings.ui
        if row and (self._lists_all or (ui in ("plain", "live") and attempt.outcome in ("fail", "infra error"))):
            place = f"[{self.outcomes.total()}/{self.total}] "
            self.terminal.show(
                [[dim(place), word(attempt.outcome), f"  {self.name_of(job)}  ", dim(spell(attempt.seconds))]]
            )
