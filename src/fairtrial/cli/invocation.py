"""What surrounds every command: the terminal, the root, environment files, errors and the exit."""

import asyncio
import atexit
import os
import shlex
import sys
import threading
import traceback
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import click

from fairtrial.cli.early_signals import signals_interrupt
from fairtrial.core.calling import unfinished
from fairtrial.core.collector import keep_all_so_far
from fairtrial.core.durations import seconds
from fairtrial.core.errors import RunError, UsageError
from fairtrial.core.outlets import report_lost_output
from fairtrial.core.secrets import mask
from fairtrial.core.signals import EXIT_CODES
from fairtrial.core.text import printable
from fairtrial.planning.own_keys import mask_own_keys
from fairtrial.planning.root import find_app_root, find_root, load_env_files
from fairtrial.records.format import Limits, Request
from fairtrial.reporting.settings import OutputSettings, output_settings
from fairtrial.reporting.terminal import Terminal

if TYPE_CHECKING:
    from fairtrial.app.parent import Parent
    from fairtrial.commands.session import Session
    from fairtrial.planning.plan import Plan
    from fairtrial.results.shapes import RunResult

# How long a thread that the user's code left running may keep the process from ending.
EXIT_GRACE = 3.0
T = TypeVar("T")


class Invocation:
    def __init__(self, flags: Mapping[str, Any], is_app: bool) -> None:
        self.flags = dict(flags)
        self.left_running: set[asyncio.Task[Any]] = set()
        self.finished: list[tuple[Plan, RunResult]] = []
        start, top = Path.cwd(), click.get_current_context().find_root().params
        self.project = find_root(start)
        # Stored runs belong to an application as well as to a project of eval files.
        nearest = find_app_root(start)
        has_runs = (nearest / ".fairtrial").is_dir() and nearest.is_relative_to(self.project or nearest)
        self.root = nearest if is_app or has_runs else self.project or nearest
        env_files = [*top["env_files"], *flags.get("env_files", ())]
        load_env_files(self.root, start, env_files)
        self._env_files = [start / name for name in env_files]
        mask_own_keys()
        words = ["fairtrial"]
        if top["folder"]:
            words += ["-C", top["folder"]]
        words.append("run")
        for file in env_files:
            words += ["--env", file]
        self._command = shlex.join(words)
        names = ("json", "color", "verbose", "ui", "log_order", "log_prefix", "output_logs")
        self.terminal = Terminal(output_settings(sys.stdout.isatty(), **{n: flags[n] for n in names if n in flags}))

    def require_project(self) -> None:
        if self.flags.get("tasks"):
            return
        if self.project is None:
            raise UsageError("There is no evals/ folder or fairtrial config here or above. To start: fairtrial init")
        self.root = self.project

    @contextmanager
    def session(self) -> Iterator["Session"]:
        """For a command that loads the user's code."""
        from fairtrial.commands.session import Session
        from fairtrial.reuse.watch import watching

        env_files = [os.path.relpath(file, self.root) for file in self._env_files]
        keep_all_so_far()
        with self.terminal.capturing(child_processes=True), watching(self.root) as watch:
            session = Session(self.root, self.terminal, watch, self._command, owns_process=True, env_files=env_files)
            self.finished = session.finished
            yield session
            # Now, so that what the user's exit hooks print is masked too.
            atexit._run_exitfuncs()

    def request(self, **fields: Any) -> Request:
        flags = self.flags
        duration = flags.get("max_duration")
        limits = Limits(
            attempts=flags.get("max_attempts"),
            seconds=seconds(duration, "--max-duration") if duration else None,
            usd=flags.get("max_usd"),
            tokens=flags.get("max_tokens"),
        )
        if limits.usd is not None and not 0 < limits.usd < float("inf"):
            raise UsageError(f"--max-usd must be a number above 0, not {limits.usd}.")
        given = {name: flags[name] for name in Request.__struct_fields__ if name in flags}
        if tasks := given.get("tasks"):
            folder = os.path.abspath(os.path.expanduser(tasks))
            given["tasks"] = os.path.relpath(folder, self.root) if Path(folder).is_relative_to(self.root) else folder
        elif flags.get("resume") is None and flags.get("failed_in") is None:
            for name in Request.OF_TASKS:
                if given.get(name) not in (None, (), False):
                    raise UsageError(f"--{name.replace('_', '-')} goes with --tasks.")
        return Request(**given | fields, limits=limits)

    def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        """Not asyncio.run, which waits for every task to accept its cancellation."""
        loop = asyncio.new_event_loop()
        asyncio.set_event_loop(loop)
        task = loop.create_task(work)
        try:
            while not task.done():
                # A sys.exit() in a task that the user's code started flies out of the loop. That is one
                # attempt's crash, and whoever awaits that task still gets it.
                with suppress(SystemExit):
                    loop.run_until_complete(task)
            return task.result()
        finally:
            self.left_running = asyncio.all_tasks(loop)


def invoke(flags: Mapping[str, Any], command: Callable[[Invocation], int]) -> NoReturn:
    above = click.get_current_context().parent
    is_app = above is not None and above.command.name == "app"
    call, parent = None, _parent()
    try:
        if sys.__stdout__ is None:
            raise UsageError("Stdout is closed, so the results would be lost. To discard them, use >/dev/null.")
        with signals_interrupt():
            call = Invocation(flags, is_app)
            code = command(call)
        if parent:
            parent.give(call.root, call.finished)
    except Exception as error:
        code = 2 if isinstance(error, UsageError) else 3
        terminal = call.terminal if call else Terminal(OutputSettings())
        if parent:
            parent.fail(printable(mask(_explained(error))), is_usage_error=code == 2)
        else:
            terminal.write([f"error: {_explained(error)}"], "stderr")
    except KeyboardInterrupt as interrupt:
        code = EXIT_CODES.get(str(interrupt), EXIT_CODES["SIGINT"])
    if report_lost_output() and code == 0:
        code = 3
    if is_app and code in (2, 3):
        code = 1
    _exit(code, at_once=bool(unfinished or (call and call.left_running)))


def _parent() -> "Parent | None":
    descriptor = click.get_current_context().find_root().params["parent"]
    if descriptor is None:
        return None
    from fairtrial.app.parent import Parent

    return Parent(descriptor)


def _explained(error: Exception) -> str:
    if isinstance(error, UsageError | RunError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory."
    # Left to Python it would exit 1, which says that an evaluation failed.
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"fairtrial has a bug: {error!r} at {frame.filename}:{frame.lineno}. Attempts that ended are recorded."


def _exit(code: int, at_once: bool) -> NoReturn:
    if at_once:
        # Finalising around a task or a thread that will not stop could hang, or crash.
        atexit._run_exitfuncs()
        os._exit(code)
    keep_all_so_far()  # Spares the interpreter a last search of all that the run made.
    timer = threading.Timer(EXIT_GRACE, os._exit, [code])
    timer.daemon = True
    timer.start()
    sys.exit(code)
