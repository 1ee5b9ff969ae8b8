"""`Evals`: an application's suites, and the way to run them from Python."""

import asyncio
import sys
import threading
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from fairtrial.app.awaiting import MustBeAwaited
from fairtrial.app.results import Results
from fairtrial.app.rows import CaseTables
from fairtrial.authoring.suites import Suites
from fairtrial.commands.session import Session
from fairtrial.commands.suites import run_suites
from fairtrial.core.callers import relative
from fairtrial.planning.own_keys import mask_own_keys
from fairtrial.planning.root import find_app_root
from fairtrial.records.format import Request
from fairtrial.reporting.settings import output_settings
from fairtrial.reporting.terminal import Terminal
from fairtrial.reuse.watch import watching
from fairtrial.sandboxes.environment import strings

T = TypeVar("T")
_running = threading.Lock()


class Evals(Suites):
    """`setup(ctx)` and `cleanup(ctx)` run around each attempt. What `setup` returns becomes `ctx.state`.

    `setup_run()` and `teardown_run()` run once, around all the suites.
    """

    def run(
        self,
        *,
        suite: str | None = None,
        cases: Sequence[str] = (),
        repetitions: int | None = None,
        concurrency: int | None = None,
    ) -> Coroutine[Any, Any, Results]:
        """What `fairtrial app run` does, in this process. Await it."""
        request = Request("app", runs=repetitions, concurrency=concurrency, cases=strings("cases", cases))
        return MustBeAwaited(self._run([suite] if suite else [], request), "evals.run(...)")

    async def _run(self, names: Sequence[str], request: Request) -> Results:
        async with _in_turn():
            mask_own_keys()
            root, terminal = find_app_root(Path.cwd()), Terminal(output_settings(sys.stdout.isatty()))
            request.entry = relative(self.file, root)
            with terminal.capturing(child_processes=False), watching(root) as watch:
                # The application was loaded before anyone listened, so it may have read any file.
                watch.note("program")
                session = Session(root, terminal, watch)
                runs = await _stopped_if_cancelled(session, run_suites(session, self, names, request))
                return Results.at(root, runs, CaseTables.of(session.finished))


@asynccontextmanager
async def _in_turn() -> AsyncIterator[None]:
    """A run takes over the process's streams and signals, and two would give back each other's."""
    while not _running.acquire(blocking=False):
        await asyncio.sleep(0.05)
    try:
        yield
    finally:
        _running.release()


async def _stopped_if_cancelled(session: Session, work: Coroutine[Any, Any, T]) -> T:
    """As by Ctrl-C, so that attempts clean up, the teardown runs, and the run can be resumed."""

    async def caught() -> T | KeyboardInterrupt:
        try:
            return await work
        except KeyboardInterrupt as interrupt:
            # Out of a task of our own, it would fly past the caller and end the loop.
            return interrupt

    task = asyncio.ensure_future(caught())
    try:
        outcome = await asyncio.shield(task)
    except asyncio.CancelledError:
        session.interrupts.receive("SIGINT")
        while not task.done():
            # anyio cancels again at each await, and the streams must not be given back under a live run.
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task])
        raise
    if isinstance(outcome, KeyboardInterrupt):
        raise outcome
    return outcome
