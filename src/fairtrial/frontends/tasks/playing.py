"""One attempt at a task: for each step its preparation, the agent's turn and the verifier, and then the verdict."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fairtrial.authoring.ledger import current_ledger
from fairtrial.authoring.scoring import MOST_SCORES, add_score
from fairtrial.core.callers import Place
from fairtrial.core.errors import InfraError
from fairtrial.core.measures import PASS, is_measure_name
from fairtrial.core.text import one_line
from fairtrial.frontends.stage import Stage
from fairtrial.frontends.tasks import artifacts, fields, planting
from fairtrial.frontends.tasks.containers import Definition, of_the_agent
from fairtrial.frontends.tasks.folder import TASK_FILE, Step, Task
from fairtrial.frontends.tasks.network import limit_of
from fairtrial.frontends.tasks.rewards import Rewards, combined, deciding, too_low
from fairtrial.frontends.tasks.shell import BASH, LOGS, SHELL, Stamps, clear, make_open_folders, put_folder, remove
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
        self._images_tests: Stamps = {}
        self._results: list[Verified] = []
        self._notes: list[str] = []
        """What may explain a fail."""

    async def run(self, steps: Sequence[PlannedStep]) -> None:
        stage, stop = self._stage, ""
        with stage.off_the_clock():
            box = await stage.box(limit_of(self._settings))
            self._images_tests = await self._furnish(box, of_the_agent(self._task))
        for planned in steps:
            try:
                self._results.append(await self._play(box, planned, is_last=planned is steps[-1]))
            except InfraError as error:
                # A step builds on the work of those before it.
                has_failed = any(too_low(each.rewards, self._pass_at) for each in self._results)
                if not (has_failed and error.cause in ("setup", "verifier")):
                    raise
                stop = f"an earlier step had failed, and the task could not go on. {error.message}"
            if planned is not steps[-1]:
                stop = stop or _shortfall(planned.step, self._results[-1])
            if stop:
                break
        self._conclude(stop)

    async def _play(self, box: Box, planned: PlannedStep, is_last: bool) -> Verified:
        stage, step = self._stage, planned.step
        with stage.off_the_clock():
            await self._prepare(box, step)
        stage.narrow_egress(limit_of(step.agent, self._settings))
        with box.sparing_servers():
            ending = await stage.take_graded_turn(step.instruction, planned.seconds)
        if ending:
            stage.observe(f"agent in {step.name}" if step.name else "agent", ending)
            self._notes.append(ending)
        with stage.off_the_clock():
            result = await self._verify(box, planned, is_last)
        if step.name:
            stage.observe(f"rewards in {step.name}", result.rewards)
        return result

    # Before a turn

    async def _furnish(self, box: Box, definition: Definition) -> Stamps:
        """Returns what the image has in /tests."""
        async with box.as_root():
            await make_open_folders(box, *LOGS)
            if folder := definition.loose_files:
                await put_folder(box, self._task.items(folder), box.workspace)
        await self._await_health(box, definition.settings.healthcheck, "The environment")
        return await box.files.stamps("/tests")

    async def _prepare(self, box: Box, step: Step) -> None:
        self._stage.narrow_egress(limit_of(self._settings))
        await box.switch_user(box.first_user if step.agent.user is None else str(step.agent.user))
        if self._results:
            async with box.as_root():
                await (clear(box, "/tests", but=self._images_tests) if self._images_tests else remove(box, "/tests"))
                for folder in LOGS:
                    await clear(box, folder)
                await make_open_folders(box, *LOGS)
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
        async with box.as_root():
            # Only a process that keeps writing there can stand in the way, and the verifier deals with that.
            with suppress(OSError):
                await clear(box, "/logs/verifier")
                await make_open_folders(box, "/logs/verifier")
        hooks = step.verifier.collect
        await artifacts.run_hooks(stage, box, [hook for hook in hooks if hook.service == "main"])
        if planned.separate and is_last:
            await planting.end_agents_processes(box)
        await artifacts.run_hooks(stage, box, [hook for hook in hooks if hook.service != "main"])
        found = [await artifacts.find(box, each) for each in (artifacts.ALWAYS, *step.artifacts)]
        await artifacts.keep(stage, found, f"{folder}artifacts")
        if not planned.separate:
            stage.narrow_egress(limit_of(step.verifier, self._settings))
            return await self._run_verifier(box, planned, folder, self._images_tests)
        definition, sandbox = planned.separate
        async with stage.other_box(sandbox, limit_of(definition.settings)) as other:
            tests = await self._furnish(other, definition)
            await artifacts.hand_over(found, other)
            stage.narrow_egress(limit_of(step.verifier, definition.settings))
            return await self._run_verifier(other, planned, folder, None if definition.has_tests else tests)

    async def _run_verifier(self, box: Box, planned: PlannedStep, folder: str, tests: Stamps | None) -> Verified:
        step = planned.step
        verifier = Verifier(self._task, step, self._stage, box, tests)
        user = box.images_user if step.verifier.user is None else str(step.verifier.user)
        try:
            return await verifier.run(user, revealed(planned.verifier_env), self._pass_at)
        finally:
            self._notes += verifier.notes
            if not box.is_broken:
                logs = await artifacts.find(box, fields.Artifact("/logs/verifier", "verifier"))
                await artifacts.keep(self._stage, [logs], folder.rstrip("/") or ".")

    def _conclude(self, stop: str) -> None:
        ledger, results, bar = current_ledger.get(), self._results, self._pass_at
        assert ledger
        rewards = combined([each.rewards for each in results], self._task.file.multi_step_reward_strategy)
        self._score(rewards)
        first_low = next((each for each in results if too_low(each.rewards, bar)), results[-1])
        explanation, low = [*self._notes, last_lines(first_low.output)], too_low(rewards, bar)
        for name in deciding(rewards):
            message = ""
            if name in low:
                message, explanation = "\n".join([f"expected at least {bar:g}, got {low[name]:.10g}", *explanation]), []
            ledger.add("to_be_at_least", one_line(name), self._place, name not in low, message.strip())
        if stop:
            ledger.add("steps", "", self._place, False, stop)

    def _score(self, rewards: Rewards) -> None:
        """Some tasks give a reward for each test. What cannot be a score still counts towards the verdict."""
        names = [name for name in deciding(rewards) | rewards if is_measure_name(name) and name != PASS]
        scores = {name: rewards[name] for name in names[:MOST_SCORES]}
        for name, value in scores.items():
            add_score(name, value, "higher")
        if others := {name: value for name, value in rewards.items() if name not in scores}:
            self._stage.observe("other rewards", others)


def _shortfall(step: Step, result: Verified) -> str:
    rewards: Mapping[str, float] = result.rewards
    for name, least in step.min_reward.items():
        if name not in rewards or rewards[name] < least:
            got = f"{rewards[name]:g}" if name in rewards else "none"
            return f"the task stopped after the step {step.name!r}, where {name!r} had to be {least:g} and was {got}"
    return ""
