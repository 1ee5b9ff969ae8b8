"""A task as an evaluation's body, and what it makes of the evaluation's settings."""

import asyncio
import copy
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from fairtrial.authoring.options import Settings
from fairtrial.core.callers import Place
from fairtrial.core.errors import InfraError, UsageError
from fairtrial.core.http_options import token_in
from fairtrial.core.remote_mcp import RemoteMcpServer, Transport
from fairtrial.core.secrets import remember
from fairtrial.core.trees import digest
from fairtrial.frontends.base import Foreign, current_attempt
from fairtrial.frontends.inputs import Reach
from fairtrial.frontends.tasks import containers, fields
from fairtrial.frontends.tasks.folder import TASK_FILE, Step, Task
from fairtrial.frontends.tasks.front_end import TASKS
from fairtrial.frontends.tasks.network import limit_of, refuse_unreachable
from fairtrial.frontends.tasks.oracle import Oracle
from fairtrial.frontends.tasks.playing import PlannedStep, Play, Separate
from fairtrial.frontends.tasks.variables import HostVariables
from fairtrial.sandboxes._container import Container
from fairtrial.sandboxes.containers.engine import Engine, engine
from fairtrial.sandboxes.environment import Environment, McpServer, revealed
from fairtrial.sandboxes.interpolation import expanded

_OWN = Environment("task")


class TaskBody(Foreign):
    front_end = TASKS

    def __init__(self, folder: Path, variables: HostVariables, pass_at: float, timeout: float | None) -> None:
        """`timeout` takes the place of the task's own for the agent."""
        self.place = Place(str(folder / TASK_FILE), 1)
        self._folder, self._variables, self._pass_at, self._timeout = folder, variables, pass_at, timeout
        self._sandboxes: dict[tuple[str, str], Container] = {}
        self._separate: dict[tuple[object, Step], Separate] = {}
        self._environments: dict[Environment, Environment] = {}
        self._files = ""
        """Their digest when the run was planned."""

    @cached_property
    def task(self) -> Task:
        return Task(self._folder)

    async def __call__(self, c: object) -> None:
        stage = current_attempt.get().stage()
        steps = []
        for step, seconds in zip(self.task.steps, self._seconds_within(stage.timeout), strict=True):
            env = self._variables.resolved(step.verifier.env)
            steps.append(PlannedStep(step, seconds, env, self._separate.get((stage.sandbox, step))))
        try:
            await Play(self.task, stage, self._pass_at).run(steps)
            if await asyncio.to_thread(self._files_digest) != self._files:
                raise InfraError("The task's files were changed during the run.", cause="evaluation")
        except InfraError:
            raise
        except Exception as error:
            # From a body, it would count as the agent's failure.
            raise InfraError(f"The task could not be carried out: {error}", cause="sandbox") from None

    def _seconds(self, step: Step) -> float | None:
        return self._timeout or step.agent.timeout_sec

    def _seconds_within(self, total: float) -> list[float]:
        """The steps that have no timeout share what the others leave."""
        own = list(map(self._seconds, self.task.steps))
        return [each or (total - sum(filter(None, own))) / own.count(None) for each in own]

    def reach(self) -> Reach:
        task = self.task
        texts = [(step.instruction, repr(self._variables.resolved(step.verifier.env))) for step in task.steps]
        code = digest(repr([task.text, texts, self._files, self._pass_at]))
        return Reach(code=code, unrecorded="a task's tests may look at all of its container")

    def _files_digest(self) -> str:
        """Of those that are read when an attempt needs them."""
        folders = [containers.of_the_agent(self.task).loose_files]
        for step in self.task.steps:
            folders += [*step.tests, step.folder / "workdir"]
        return self.task.digest_of(*folders)

    # Settings

    def adapted(self, settings: Settings) -> Settings:
        """Raises UsageError when the task cannot be run as its author meant."""
        try:
            return self._adapted(settings)
        except OSError as error:
            raise UsageError(f"{error.filename} cannot be read: {error.strerror}.") from None

    def _adapted(self, settings: Settings) -> Settings:
        task = self.task
        self._check(settings)
        has_solution = all(step.solution for step in task.steps)
        wants_solution = any(agent.id == "reference" and agent.trusted for agent in settings.agent)
        if wants_solution and not has_solution:
            raise UsageError("it has no solution/solve.sh for reference() to run.")
        oracle = None
        if has_solution:
            try:
                oracle = Oracle(task, self._variables.resolved(task.file.solution.env))
            except UsageError:
                if wants_solution:
                    raise
        compare = settings.compare
        if compare and compare.option == "environment":
            compare = copy.copy(compare)
            compare.arms = list(map(self._environment, compare.arms))
        return replace(
            settings,
            sandbox=[self._sandbox(chosen, id) for chosen, id in _engines(settings.sandbox)],
            environment=list(map(self._environment, settings.environment or [_OWN])),
            compare=compare,
            reference=oracle,
            timeout=sum(self._seconds(step) or settings.timeout for step in task.steps),
        )

    def _check(self, settings: Settings) -> None:
        task = self.task
        for limit in self._limits:
            refuse_unreachable(limit, settings.egress)
        for step in task.steps:
            has_tests = step.is_separate and containers.of_the_verifier(task, step).has_tests
            if not has_tests and not any(item.path == "test.sh" for top in step.tests for item in task.items(top)):
                raise UsageError(f"it has no {task.shown(step.folder / 'tests/test.sh')}.")
            self._variables.resolved(step.verifier.env)
        self._files = self._files or self._files_digest()

    @cached_property
    def _limits(self) -> list[Any]:
        levels: list[fields.Network] = [self.task.file.environment]
        for step in self.task.steps:
            levels += filter(None, [step.agent, step.verifier, step.verifier.environment])
        return [limit_of(level) for level in levels if level.network_mode]

    def _sandbox(self, chosen: Engine, id: str) -> Container:
        if (key := (chosen.name, id)) not in self._sandboxes:
            task = self.task
            definition, user = containers.of_the_agent(task), task.file.agent.user
            main = containers.container_for(task, definition, user, chosen, self._variables, id)
            for step in task.steps:
                self._check_services(step, main.specs)
                if step.is_separate:
                    definition = containers.of_the_verifier(task, step)
                    other = containers.container_for(task, definition, None, chosen, self._variables, id)
                    self._separate[main, step] = Separate(definition, other)
                    main.companions = [*main.companions, other]
            for each in (main, *main.companions):
                each.keeps_to_the_gateway = any(limit is not None for limit in self._limits)
            self._sandboxes[key] = main
        return self._sandboxes[key]

    def _check_services(self, step: Step, services: Mapping[str, object]) -> None:
        named = [each.service for each in step.artifacts] + [each.service for each in step.verifier.collect]
        for name in named:
            if name and name not in services:
                raise UsageError(f"{TASK_FILE}: `service` names {name!r}, which {containers.COMPOSE_FILE} lacks.")

    def _environment(self, under: Environment) -> Environment:
        settings = self.task.file.environment
        if not (settings.mcp_servers or settings.skills_dir):
            return under
        if under not in self._environments:
            laid = self._environments[under] = copy.copy(under)
            laid.mcp = {each.name: self._server(each) for each in settings.mcp_servers} | under.mcp
            laid.skills_in_image, laid.place = settings.skills_dir or "", self.place
        return self._environments[under]

    def _server(self, server: fields.McpServer) -> McpServer | RemoteMcpServer:
        if server.command:
            return McpServer((server.command, *server.args))
        headers = {name: expanded(text, self._variables.lookup) for name, text in server.headers.items()}
        for name, value in revealed(headers).items():
            if token_in(value) not in server.headers[name]:
                remember(token_in(value))
        transport: Transport = "sse" if server.transport == "sse" else "streamable-http"
        return RemoteMcpServer(transport, str(server.url), tuple(headers.items()), is_inside=True)


def _engines(sandboxes: Sequence[object]) -> list[tuple[Engine, str]]:
    """Of the evaluation's sandboxes only the engine counts, since a task brings its own image."""
    if chosen := {each.id: each.engine for each in sandboxes if isinstance(each, Container)}:
        return [(each, id) for id, each in chosen.items()]
    docker = engine("docker")
    usable = engine("podman") if docker.problem and not engine("podman").problem else docker
    return [(usable, usable.name)]
