"""`Evals`: an application's suites, and the way to run them from Python."""

import sys
from collections.abc import Sequence
from pathlib import Path

from fairtrial.authoring.suites import Suites
from fairtrial.commands.session import Session
from fairtrial.commands.suites import run_suites
from fairtrial.core.callers import relative
from fairtrial.planning.own_keys import mask_own_keys
from fairtrial.planning.root import find_app_root
from fairtrial.records.format import Request
from fairtrial.reporting.settings import output_settings
from fairtrial.reporting.terminal import Terminal
from fairtrial.results.shapes import Results
from fairtrial.reuse.watch import watching
from fairtrial.sandboxes.environment import strings


class Evals(Suites):
    """`setup(ctx)` and `cleanup(ctx)` run around each attempt. What `setup` returns becomes `ctx.state`."""

    async def run(
        self,
        *,
        suite: str | None = None,
        cases: Sequence[str] = (),
        repetitions: int | None = None,
        concurrency: int | None = None,
    ) -> Results:
        """What `fairtrial app run` does. The result has `status`, `counts`, `runs` and `exit_code`."""
        mask_own_keys()
        root, terminal = find_app_root(Path.cwd()), Terminal(output_settings(sys.stdout.isatty()))
        entry, chosen = relative(self.file, root), strings("cases", cases)
        request = Request("app", runs=repetitions, concurrency=concurrency, entry=entry, cases=chosen)
        with terminal.capturing(child_processes=False), watching(root) as watch:
            # The application was loaded before anyone listened, so it may have read any file.
            watch.note("program")
            session = Session(root, terminal, watch)
            return Results.of(await run_suites(session, self, [suite] if suite else [], request))
