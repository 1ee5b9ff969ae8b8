"""Finds again the sandbox and the environment that a stored attempt started from."""

import copy
import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from msgspec.structs import replace

from fairtrial import sandboxes
from fairtrial.commands.left_workspace import LeftWorkspace
from fairtrial.core.errors import InfraError, RunError, UsageError
from fairtrial.core.text import one_line
from fairtrial.gateway.egress import Egress
from fairtrial.gateway.gate import Gate
from fairtrial.planning.fingerprints import inputs_of
from fairtrial.planning.plan import Cell
from fairtrial.planning.planner import plan_for
from fairtrial.reporting.terminal import Terminal
from fairtrial.route.upstream import Upstream
from fairtrial.sandboxes.base import Built, Sandbox
from fairtrial.sandboxes.box import Box, Launch
from fairtrial.sandboxes.builds import Builder
from fairtrial.sandboxes.cache import section
from fairtrial.sandboxes.environment import Environment, Variables, revealed
from fairtrial.sandboxes.services import bring_up
from fairtrial.sandboxes.written_secrets import recall_written

_ENGINES = ("docker", "podman")


class Reopening:
    """The cache has the environment as it was. Today's project is asked only for what the record lacks."""

    def __init__(self, left: LeftWorkspace, terminal: Terminal) -> None:
        self.notes: list[str] = []
        """How what is opened may differ from what the attempt had."""
        self.has_set_up_again = False
        self._left, self._stored = left, left.cell
        # What the project prints as it loads is none of the command's output.
        self._loading = Terminal(replace(terminal.settings, ui="json"))
        self._why_no_cell = ""
        self._inputs: dict[str, str] = {}

    async def base(self) -> Path | None:
        """The workspace before the attempt, on the host."""
        if self._built:
            return self._built.folder / "workspace"
        if self._is_cached:
            return None
        environment = self._todays_environment()
        if environment is None:
            return None
        kind = self._stored.sandbox.get("sandbox")
        if kind in _ENGINES or (environment.setup and kind != "host"):
            sandbox = self._sandbox()
        else:
            # No command runs, so this works on a machine that has no sandbox too.
            if environment.setup and self._left.attempt.built is None:
                self.notes.append("Not restored: what the set-up commands made.")
            sandbox, environment = sandboxes.host(), copy.copy(environment)
            environment.setup = ()
        async with self._started(sandbox, environment, Launch(hidden=[self._left.root]), is_used=False) as box:
            return box.tracker.base

    @asynccontextmanager
    async def box(self) -> AsyncIterator[Box]:
        """A sandbox like the attempt's own as it began, with its variables and its network."""
        sandbox, environment = self._sandbox(), None
        # On the host, each attempt runs the set-up commands itself.
        needs_setup = not sandbox.isolated and self._cell and self._cell.environment.setup and not self._changed_parts
        if needs_setup or not self._is_cached:
            environment = self._todays_environment()
        self.has_set_up_again = bool(environment and environment.setup and not sandbox.isolated)
        shares_network = self._stored.egress == "allow-all" or not sandbox.isolated
        launch = Launch(env=self._variables(), hidden=[self._left.root], network=shares_network)
        async with self._started(sandbox, environment, launch, is_used=True) as box:
            yield box

    @asynccontextmanager
    async def _started(
        self, sandbox: Sandbox, environment: Environment | None, launch: Launch, is_used: bool
    ) -> AsyncIterator[Box]:
        """With no environment, from the one in the cache."""
        upstream, box = Upstream(), None
        egress = "allow-all" if launch.network else cast(Egress, self._stored.egress)
        gate = Gate(egress, upstream, emit=lambda event: None)
        open_gate = Gate("allow-all", upstream, emit=lambda event: None)
        try:
            await sandbox.prepare()
            if environment is None:
                box = await sandbox.start(self._built, launch)
            else:
                builder = Builder(open_gate.connect)
                await builder.build(sandbox, environment, Launch(hidden=launch.hidden))
                box = await builder.start(sandbox, environment, launch)
            await bring_up(box, gate.connect, self._cell.environment.services if self._cell and is_used else {})
            yield box
        except InfraError as error:
            raise RunError(error.message) from None
        finally:
            if box:
                await box.close()
            await gate.close()
            await open_gate.close()
            await upstream.close()

    # The environment

    @cached_property
    def _built(self) -> Built | None:
        name = self._left.attempt.built
        if name and re.fullmatch(r"\w+", name) and (folder := section("environments") / name).is_dir():
            recall_written(folder)
            return Built(folder, large=True)
        return None

    @property
    def _is_cached(self) -> bool:
        return self._built is not None or self._left.attempt.built == ""

    @cached_property
    def _cell(self) -> Cell | None:
        left = self._left
        # The cases that were chosen may be gone, and any case has the same environment.
        request = replace(left.request, where=(), failed=None, limits=None, executor=None)
        if request.kind != "app":
            request.cases = ()
        try:
            with self._loading.capturing(child_processes=False):
                plan = plan_for(left.root, request)
            cells = [cell for cell in plan.cells if cell.evaluation.id == left.evaluation]
            same = [cell for cell in cells if cell.label == self._stored.label]
            same += [cell for cell in cells if cell.environment.name == self._stored.environment]
            if same:
                self._inputs = inputs_of(same[0], left.root)
                return same[0]
            self._why_no_cell = f"the project no longer has {left.evaluation} in {self._stored.environment!r}"
        except UsageError as error:
            self._why_no_cell = f"the project does not load as it did ({one_line(str(error))})"
        return None

    def _has_changed(self, name: str) -> bool:
        return self._inputs.get(name) != self._stored.inputs.get(name)

    @property
    def _changed_parts(self) -> list[str]:
        return [part for part in ("files", "setup") if self._has_changed(f"environment's {part}")]

    def _todays_environment(self) -> Environment | None:
        if self._cell is None:
            self.notes.append(f"Not restored: the environment's files. The cache lacks them, and {self._why_no_cell}.")
            return None
        if parts := self._changed_parts:
            self.notes.append(
                f"The environment's {' and '.join(parts)} changed since the attempt, and the cache lacks what it had. "
                "The agent's changes are laid over today's environment."
            )
        return self._cell.environment

    def _variables(self) -> Variables:
        if self._cell is None:
            self.notes.append(f"The evaluation's variables are not set: {self._why_no_cell}.")
            return {}
        if self._has_changed("env"):
            self.notes.append("The evaluation's variables changed since the attempt. These are today's.")
        values = dict(self._cell.env)
        for name, value in self._cell.env.items():
            try:
                revealed({name: value})
            except UsageError as error:
                del values[name]
                self.notes.append(f"{name} is missing: {error}")
        return values

    # The sandbox

    def _sandbox(self) -> Sandbox:
        """Never one of another kind, which might not isolate what the agent left."""
        wanted = self._stored.sandbox
        candidates = [self._cell.sandbox] if self._cell else []
        candidates += _described_by(wanted)
        usable = [each for each in candidates if not each.problem()]
        alike = [(each, _description(each)) for each in usable]
        alike = [(each, facts) for each, facts in alike if facts.get("sandbox") == wanted.get("sandbox")]
        for sandbox, facts in alike:
            if _differences(facts, wanted) <= {"image"}:
                return sandbox
        if not alike:
            problems = [problem for each in candidates if (problem := each.problem())]
            why = problems[-1] if problems else "The project no longer declares it."
            raise UsageError(f"The attempt's sandbox, {wanted.get('sandbox')}, cannot start here. {why}")
        sandbox, facts = alike[0]
        self.notes.append(
            f"The sandbox differs from the attempt's in: {', '.join(sorted(_differences(facts, wanted)))}"
        )
        return sandbox


def _description(sandbox: Sandbox) -> dict[str, Any]:
    return dict(json.loads(json.dumps(sandbox.describe())))


def _differences(one: dict[str, Any], other: dict[str, Any]) -> set[str]:
    return {name for name in one.keys() | other.keys() if one.get(name) != other.get(name)}


def _described_by(facts: dict[str, Any]) -> list[Sandbox]:
    """Those of the built-in sandboxes that a record's description may stand for."""
    kind = facts.get("sandbox")
    if kind == "host":
        return [sandboxes.host()]
    if kind == "bubblewrap":
        tools = [tool for tool in facts.get("tools", ()) if Path(tool).is_dir()]
        sizes = {name: f"{facts[name] / 1024:f}k" for name in ("memory", "disk") if facts.get(name)}
        return [sandboxes.bubblewrap(tools=tools, **sizes)]
    if kind in _ENGINES:
        limits = {name: facts[name] for name in ("memory", "cpus", "pids", "user", "workdir") if facts.get(name)}
        # The tag may have moved to another image.
        return [getattr(sandboxes, kind)(facts[name], **limits) for name in ("image", "imageId") if facts.get(name)]
    return []
