"""One attempt at a task: for each step its preparation, the agent's turn and the verifier, and then the verdict."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from fairtrial.authoring.ledger import current_ledger
from fairtrial.authoring.scoring import add_score
from fairtrial.core.callers import Place
from fairtrial.core.errors import InfraError
from fairtrial.core.measures import PASS
from fairtrial.core.text import one_line
from fairtrial.frontends.stage import Stage
from fairtrial.frontends.tasks import artifacts, fields, planting
from fairtrial.frontends.tasks.containers import Definition, of_the_agent
from fairtrial.frontends.tasks.folder import TASK_FILE, Step, Task
from fairtrial.frontends.tasks.network import limit_of
from fairtrial.frontends.tasks.rewards import combined, deciding
from fairtrial.frontends.tasks.shell import BASH, LOGS, SHELL, make_open_folders, put_folder, remove
from fairtrial.frontends.tasks.verifier import Verified, Verifier, last_lines
from fairtrial.sandboxes.base import Sandbox
from fairtrial.sandboxes.box import Box
from fairtrial.sandboxes.environment import Variables, revealed
from fairtrial.sandboxes.health import output_of, why_unhealthy


class Separate(NamedTuple):
    definition: Definition
    sandbox: Sandbox


class PlannedStep(NamedTuple):
    step: Step
    seconds: float
    verifier_env: Variables
    separate: Separate | None


class Play:
    def __init__(self, task: Task, stage: Stage, pass_at: float) -> None:
        self._task, self._stage, self._pass_at = task, stage, pass_at
        self._settings = task.file.environment
        self._place = Place(str(task.folder / TASK_FILE), 1)

    async def run(self, steps: Sequence[PlannedStep]) -> None:
        stage, shortfall = self._stage, ""
        results: list[Verified] = []
        with stage.off_the_clock():
            box = await stage.box(limit_of(self._settings))
            await self._furnish(box, of_the_agent(self._task))
        for planned in steps:
            step = planned.step
            with stage.off_the_clock():
                await self._prepare(box, step, is_first=not results)
            stage.narrow_egress(limit_of(step.agent, self._settings))
            if ending := await stage.take_graded_turn(step.instruction, planned.seconds):
                stage.observe(f"agent in {step.name}" if step.name else "agent", ending)
            with stage.off_the_clock():
                results.append(await self._verify(box, planned, is_last=planned is steps[-1]))
            if step.name:
                stage.observe(f"rewards in {step.name}", results[-1].rewards)
            if planned is not steps[-1] and (shortfall := _shortfall(step, results[-1])):
                break
        self._conclude(results, shortfall)

    # Before a turn

    async def _furnish(self, box: Box, definition: Definition) -> None:
        async with box.as_root():
            await make_open_folders(box, *LOGS)
            if folder := definition.loose_files:
                await put_folder(box, self._task.items(folder), box.workspace)
        await self._await_health(box, definition.settings.healthcheck, "The environment")

    async def _prepare(self, box: Box, step: Step, is_first: bool) -> None:
        self._stage.narrow_egress(limit_of(self._settings))
        await box.switch_user(box.first_user if step.agent.user is None else str(step.agent.user))
        if not is_first:
            async with box.as_root():
                await remove(box, "/tests", "/logs/verifier")
                await make_open_folders(box, "/logs/verifier")
        if step.name and (files := step.folder / "workdir").is_dir():
            await self._set_up(box, step, files)
        await self._await_health(box, step.healthcheck, f"The step {step.name!r}")

    async def _set_up(self, box: Box, step: Step, files: Path) -> None:
        try:
            await put_folder(box, self._task.items(files), box.workspace)
        except PermissionError:
            async with box.as_root():
                await put_folder(box, self._task.items(files), box.workspace)
        if (files / "setup.sh").is_file():
            began = time.monotonic()
            result = await box.exec(f"{BASH} setup.sh", timeout=self._settings.build_timeout_sec, by_body=True)
            result.command = "setup.sh"
            self._stage.trace_command(result, began)
            if result.exit_code or result.timed_out:
                what = "timed out" if result.timed_out else f"exited with {result.exit_code}"
                raise InfraError(f"The setup.sh of the step {step.name!r} {what}.\n{output_of(result)}", cause="setup")

    async def _await_health(self, box: Box, health: fields.Health | None, who: str) -> None:
        if health and (why := await why_unhealthy(box, health.as_check(SHELL))):
            raise InfraError(f"{who} is not ready: {why.replace(' '.join(SHELL) + ' ', '')}", cause="setup")

    # After it

    async def _verify(self, box: Box, planned: PlannedStep, is_last: bool) -> Verified:
        stage, step = self._stage, planned.step
        folder = f"steps/{step.name}/" if step.name else ""
        stage.narrow_egress(limit_of(self._settings))
        hooks = step.verifier.collect
        await artifacts.run_hooks(stage, box, [hook for hook in hooks if hook.service == "main"])
        if planned.separate and is_last:
            await planting.end_agents_processes(box)
        await artifacts.run_hooks(stage, box, [hook for hook in hooks if hook.service != "main"])
        found = [await artifacts.find(box, each) for each in (artifacts.ALWAYS, *step.artifacts)]
        await artifacts.keep(stage, found, f"{folder}artifacts")
        if not planned.separate:
            stage.narrow_egress(limit_of(step.verifier, self._settings))
            return await self._run_verifier(box, planned, folder)
        definition, sandbox = planned.separate
        async with stage.other_box(sandbox, limit_of(definition.settings)) as other:
            await self._furnish(other, definition)
            await artifacts.hand_over(found, other)
            stage.narrow_egress(limit_of(step.verifier, definition.settings))
            return await self._run_verifier(other, planned, folder)

    async def _run_verifier(self, box: Box, planned: PlannedStep, folder: str) -> Verified:
        step, separate = planned.step, planned.separate
        verifier = Verifier(self._task, step, self._stage, box, bool(separate and separate.definition.has_tests))
        user = box.images_user if step.verifier.user is None else str(step.verifier.user)
        try:
            return await verifier.run(user, revealed(planned.verifier_env), self._pass_at)
        finally:
            if not box.is_broken:
                logs = await artifacts.find(box, fields.Artifact("/logs/verifier", "verifier"))
                await artifacts.keep(self._stage, [logs], folder.rstrip("/") or ".")

    def _conclude(self, results: Sequence[Verified], shortfall: str) -> None:
        ledger = current_ledger.get()
        assert ledger
        rewards = combined([each.rewards for each in results], self._task.file.multi_step_reward_strategy)
        for name, value in rewards.items():
            add_score("pass reward" if name == PASS else name, value, "higher")
        low = (each for each in results if min(deciding(each.rewards).values()) < self._pass_at)
        output = last_lines(next(low, results[-1]).output)
        for name, value in deciding(rewards).items():
            # A mean of equal rewards may be a hair below them.
            passed = value >= self._pass_at - 1e-12
            message = "" if passed else f"expected at least {self._pass_at:g}, got {value:g}\n{output}".strip()
            ledger.add("to_be_at_least", one_line(name), self._place, passed, message)
            output = output if passed else ""
        if shortfall:
            ledger.add("min_reward", "", self._place, False, shortfall)


def _shortfall(step: Step, result: Verified) -> str:
    rewards: Mapping[str, float] = result.rewards
    for name, least in step.min_reward.items():
        if name not in rewards or rewards[name] < least:
            got = f"{rewards[name]:g}" if name in rewards else "none"
            return f"the task stopped after the step {step.name!r}, which needs a {name} of {least:g} and got {got}"
    return ""
