"""The live view. It draws from its own thread, so it moves even while the event loop is blocked."""

import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from fairtrial.core.durations import spell
from fairtrial.core.text import one_line
from fairtrial.reporting.progress import Progress
from fairtrial.reporting.styles import word

FRAME_SECONDS = 0.1
MOST_ROWS = 20
MOST_WAITING_LINES = 10_000
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


@contextmanager
def live_view(progress: Progress) -> Iterator[None]:
    terminal, done = progress.terminal, threading.Event()
    console = Console(file=terminal.out, force_terminal=True, force_interactive=True, no_color=False, _environ={})
    live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False)
    waiting: deque[str] = deque()
    drawing = threading.RLock()

    def draw() -> None:
        with drawing, suppress(OSError):
            # Our stdout is a pipe by now, so rich cannot find the size itself.
            size = os.get_terminal_size(terminal.out.fileno()) if terminal.out.isatty() else (80, 24)
            console.size = (size[0] or 80, size[1] or 24)
            live.update(_frame(progress, console.width, console.height))
            if text := "".join(waiting.popleft() for _ in range(len(waiting))):
                console.print(Text.from_ansi(text.removesuffix("\n")), soft_wrap=True)
            else:
                live.refresh()

    def add(text: str) -> None:
        waiting.append(text)
        if len(waiting) > MOST_WAITING_LINES:
            draw()

    def animate() -> None:
        while not done.wait(FRAME_SECONDS):
            draw()

    terminal.above_live_view = add
    animator = threading.Thread(target=animate, daemon=True, name="fairtrial-live")
    live.start()
    animator.start()
    try:
        yield
    finally:
        done.set()
        animator.join()
        terminal.above_live_view = None
        draw()
        with suppress(OSError):
            live.stop()


def _frame(progress: Progress, width: int, height: int) -> RenderableType:
    now, outcomes = time.monotonic(), progress.outcomes.copy()
    status = Text(f" {outcomes.total()}/{progress.total} · {spell(now - progress.began)}")
    for outcome in (outcome for outcome in ("pass", "fail", "infra error") if outcomes[outcome]):
        status.append(" · ").append(f"{outcomes[outcome]} {outcome}", word(outcome).style)
    head = Table.grid()
    head.add_column()
    head.add_column(no_wrap=True)
    head.add_row(ProgressBar(progress.total, outcomes.total(), width=max(5, min(30, width - len(status)))), status)
    active, room = list(progress.active.values()), max(1, min(MOST_ROWS, height - 4))
    spinner = _SPINNER[int(now / FRAME_SECONDS) % len(_SPINNER)]
    phase_width = max((len(row.phase) for row in active[:room]), default=0)
    rows = []
    for row in active[:room]:
        line = Text.assemble(
            (spinner, "cyan"), f" {row.phase:<{phase_width}} ", (f"{spell(now - row.began):>7} ", "dim")
        )
        line.append(_squeezed(one_line(progress.name_of(row.job), 500), width - len(line))).append(
            f"  {one_line(row.doing)}", "dim"
        )
        line.rstrip()
        line.truncate(width, overflow="ellipsis" if len(line) > width + 2 else "crop")
        rows.append(line)
    more = [Text(f"  +{len(active) - room} more running", "dim")] if len(active) > room else []
    return Group(head, *rows, *more)


def _squeezed(name: str, width: int) -> str:
    """Cut in the middle, since the end of a name is what tells concurrent attempts apart."""
    keep = max(width - 1, 2)
    return name if len(name) <= width else f"{name[: keep // 3]}…{name[keep // 3 - keep :]}"
