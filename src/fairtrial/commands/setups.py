"""Decides when the setups of a run and of its experiments hold. Each reaches the whole process."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING

from fairtrial.authoring.config import Experiment, Hook
from fairtrial.commands.session import Session
from fairtrial.core.errors import UsageError
from fairtrial.core.remains import CLOCK_TICK_NS
from fairtrial.frontends.base import Foreign, resets
from fairtrial.planning.plan import Cell, Plan
from fairtrial.planning.readiness import providers_of
from fairtrial.reuse.built import note_built
from fairtrial.reuse.present import Present
from fairtrial.route.provider import PROVIDERS, URL_VARIABLES, any_model_of
from fairtrial.running.events import Executor
from fairtrial.running.scheduler import Scheduler
from fairtrial.sandboxes.environment import Environment

if TYPE_CHECKING:
    from fairtrial.commands.hooks import Hooks
    from fairtrial.running.process_state import ProcessState


def by_setup(cells: Iterable[Cell]) -> list[list[Cell]]:
    """Those that can run together. The cells with no experiment's setup come first."""
    groups: dict[int, list[Cell]] = {}
    for cell in sorted(cells, key=lambda cell: cell.experiments_setup is not None):
        groups.setdefault(id(cell.experiments_setup), []).append(cell)
    return list(groups.values())


class Setups:
    """The run's setup comes first and holds throughout. On top of it, one experiment's holds at a time."""

    def __init__(self, session: Session, present: Present, scheduler: Scheduler, executor: Executor) -> None:
        self._session, self._present, self._scheduler, self._executor = session, present, scheduler, executor
        self._config = present.plan.config
        self._before: ProcessState | None = None
        self._rules: dict[Environment, str] = {}
        """These two are what an experiment's setup starts from."""
        self._is_untouched = True
        self._current: object = None
        self._begun: dict[Experiment, Hooks] = {}

    # The run's

    async def set_up_run(self) -> None:
        """Before anything else. An earlier run of the same command may have done it."""
        session, config, plan = self._session, self._config, self._present.plan
        if session.run_hooks:
            session.run_hooks.on_failure = self._scheduler.fail
            if session.run_hooks.failure:
                self._scheduler.fail(session.run_hooks.failure)
        elif (config.setup or config.teardown) and not self._scheduler.is_stopped:
            session.run_hooks = self._start("the run", config.setup, config.teardown)
            await session.unless_interrupted(session.run_hooks.wait_for_setup())
        if config.setup and session.run_hooks and not self._scheduler.is_stopped:
            _refuse_moved_providers(plan, session.run_hooks.variables_before)
            self._take_in_files(plan.cells, session.run_hooks.began_ns)
        self._rules = {cell.environment: cell.environment.rules for cell in plan.cells}
        if len(by_setup(plan.cells)) > 1:
            from fairtrial.running.process_state import ProcessState

            self._before = ProcessState(self._present.code.modules.objects.values())

    # The experiments'

    async def switch_to(self, cells: Sequence[Cell]) -> None:
        """They share a setup. With no cells, none holds."""
        setup = cells[0].experiments_setup if cells else None
        if setup is not self._current:
            await self.tear_down_experiments()
            if not self._is_untouched:
                await self._undo()
            self._current = setup
        self._is_untouched = False
        experiments = dict.fromkeys(cell.experiment for cell in cells if cell.experiment)
        if waiting := [experiment for experiment in experiments if experiment not in self._begun]:
            with self._executor.following_setup(cells) if setup else nullcontext():
                began = time.time_ns() - CLOCK_TICK_NS
                await self._set_up(waiting)
                if setup and not self._scheduler.is_stopped:
                    self._take_in_files(cells, began)

    async def _undo(self) -> None:
        """What an experiment's setup and the attempts have left in each process."""
        # Such a process is replaced, and all that the run's setup made there ends with it.
        must_repeat = isinstance(self._config.setup, Foreign)
        if must_repeat:
            await self._session.tear_down_run()
        if self._before:
            self._before.restore()
        for reset in resets:
            reset()
        for environment, rules in self._rules.items():
            environment.rules = rules
        if must_repeat:
            await self.set_up_run()

    async def _set_up(self, experiments: Sequence[Experiment]) -> None:
        for experiment in experiments:
            if (experiment.setup or experiment.teardown) and not self._scheduler.is_stopped:
                hooks = self._begun[experiment] = self._start(experiment.id, experiment.setup, experiment.teardown)
                await self._session.unless_interrupted(hooks.wait_for_setup())

    async def tear_down_experiments(self) -> None:
        while self._begun:
            _, hooks = self._begun.popitem()
            self._session.errors += await hooks.tear_down()

    # Both

    def _start(self, owner: str, setup: Hook | None, teardown: Hook | None) -> "Hooks":
        from fairtrial.commands.hooks import Hooks

        hooks = Hooks(owner, setup, teardown, self._session.root)
        hooks.on_failure = self._scheduler.fail
        return hooks

    def _take_in_files(self, cells: Sequence[Cell], began_ns: int) -> None:
        try:
            for cell in cells:
                cell.environment.read_rules()
            note_built(self._present, cells, began_ns)
        except (OSError, UnicodeError) as error:
            raise UsageError(f"After the setup, a file of an environment cannot be read: {error}") from None


def _refuse_moved_providers(plan: Plan, before: Mapping[str, str]) -> None:
    """Each has its address from the start, and would send the setup's key to the wrong server."""
    users = {provider: repr(cell.evaluation.name) for cell in plan.cells for provider in providers_of(cell)}
    if plan.config.analysis:
        users[plan.config.analysis.provider] = "the analysis"
    for provider, user in users.items():
        variable = URL_VARIABLES[PROVIDERS.index(provider.name)]
        if os.environ.get(variable) == before.get(variable):
            continue
        if before.get(variable):
            has_earlier_address = provider.base_url == any_model_of(provider.name, before[variable]).base_url
        else:
            has_earlier_address = provider.is_at_usual_url
        if has_earlier_address and provider.base_url != any_model_of(provider.name).base_url:
            raise UsageError(
                f"The setup of the run set {variable}, but a model of {user} took its address as the project loaded. "
                "Set the variable in .env, or at the top of the config."
            )
