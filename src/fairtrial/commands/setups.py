"""Runs the `setup` and `teardown` of experiments. A setup reaches the whole process, so one holds at a time."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext

from fairtrial.authoring.config import Experiment
from fairtrial.commands.session import Session
from fairtrial.core.calling import call
from fairtrial.core.errors import UsageError
from fairtrial.core.remains import CLOCK_TICK_NS
from fairtrial.core.tracebacks import place_of, summary_of
from fairtrial.frontends.base import resets
from fairtrial.planning.plan import Cell
from fairtrial.reuse.built import note_built
from fairtrial.reuse.present import Present
from fairtrial.running.events import Executor
from fairtrial.running.scheduler import Scheduler


def by_setup(cells: Iterable[Cell]) -> list[list[Cell]]:
    """Those that can run together. The cells with no setup come first."""
    groups: dict[int, list[Cell]] = {}
    for cell in sorted(cells, key=lambda cell: cell.setup is not None):
        groups.setdefault(id(cell.setup), []).append(cell)
    return list(groups.values())


class Setups:
    def __init__(self, session: Session, present: Present, scheduler: Scheduler, executor: Executor) -> None:
        self._session, self._present, self._scheduler, self._executor = session, present, scheduler, executor
        self._before = None
        if len(by_setup(present.plan.cells)) > 1:
            from fairtrial.running.process_state import ProcessState

            self._before = ProcessState(present.code.modules.objects.values())
        self._current: object = None
        self._begun: list[Experiment] = []
        self._planned_rules = {cell.environment: cell.environment.rules for cell in present.plan.cells}

    async def switch_to(self, cells: Sequence[Cell]) -> None:
        """They share a setup. With no cells, none holds."""
        setup = cells[0].setup if cells else None
        if setup is not self._current:
            await self.tear_down()
            if self._before:
                self._before.restore()
            # The first setup finds each process as it was loaded, unless attempts have run there.
            for reset in resets:
                reset()
            for environment, rules in self._planned_rules.items():
                environment.rules = rules
            self._current = setup
        experiments = dict.fromkeys(cell.experiment for cell in cells if cell.experiment)
        if waiting := [experiment for experiment in experiments if experiment not in self._begun]:
            try:
                with self._executor.following_setup(cells) if setup else nullcontext():
                    began = time.time_ns() - CLOCK_TICK_NS
                    await self._set_up(waiting)
                    if setup and not self._scheduler.is_stopped:
                        self._take_in_files(cells, began)
            except UsageError as error:
                self._scheduler.fail(str(error))

    def _take_in_files(self, cells: Sequence[Cell], began_ns: int) -> None:
        try:
            for cell in cells:
                cell.environment.read_rules()
            note_built(self._present, cells, began_ns)
        except (OSError, UnicodeError) as error:
            raise UsageError(f"After the setup, a file of an environment cannot be read: {error}") from None

    async def _set_up(self, experiments: Sequence[Experiment]) -> None:
        for experiment in experiments:
            if not self._scheduler.is_stopped:
                self._begun.append(experiment)
                setup = self._call(self._scheduler.fail, f"The setup of {experiment.id}", experiment.setup)
                await self._session.unless_interrupted(asyncio.ensure_future(setup))

    async def tear_down(self) -> None:
        while self._begun:
            experiment = self._begun.pop()
            await self._call(self._session.errors.append, f"The teardown of {experiment.id}", experiment.teardown)

    async def _call(self, on_error: Callable[[str], None], name: str, hook: object) -> None:
        try:
            if callable(hook):
                await call(hook)
        except (Exception, SystemExit) as error:
            place = place_of(error)
            where = f" at {place.shown_from(self._session.root)}" if place else ""
            on_error(f"{name} failed{where}: {summary_of(error)}")
