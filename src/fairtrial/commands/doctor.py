"""`doctor`: what works on this machine, and how to fix what does not."""

import os
import shutil
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from fairtrial import sandboxes
from fairtrial.agents.registry import BUILT_IN, NAMED_WITH_MODEL, named_agent, usage_of
from fairtrial.core import plugins
from fairtrial.core.calling import accepts
from fairtrial.core.errors import InfraError, UsageError
from fairtrial.core.text import one_line
from fairtrial.planning.planner import plan_for
from fairtrial.planning.readiness import check_settings, machine_problem
from fairtrial.records.format import Request
from fairtrial.reporting.styles import Line, Styled, heading, word
from fairtrial.reporting.terminal import Terminal
from fairtrial.route.provider import KEY_VARIABLES, TOKEN_VARIABLES
from fairtrial.sandboxes.base import Sandbox
from fairtrial.sandboxes.box import Launch
from fairtrial.sandboxes.default import default_sandbox, named_sandbox, no_sandbox_advice

START_SECONDS = 20


async def doctor(terminal: Terminal, root: Path | None) -> int:
    """Only what the project needs, or a machine with no sandbox at all, makes it exit 1."""
    default = default_sandbox()
    lines: list[Line] = [[Styled("Sandboxes", "bold")]]
    for sandbox in (sandboxes.bubblewrap(), sandboxes.docker(), sandboxes.podman()):
        lines.append(_row(sandbox.id, sandbox.problem(), "the default" * (sandbox.id == default.id)))
    lines += _plugin_rows("sandbox", sandboxes.BUILT_IN, _try_sandbox)
    lines += heading("Agents")
    for name in NAMED_WITH_MODEL:
        agent = named_agent(f"{name}:model")
        waiting = agent.to_install(default)
        state = f"fairtrial prepare, or the first use, installs {waiting}" if waiting else "installed"
        lines.append(_row(name, agent.problem(default), state))
    lines += _plugin_rows("agent", BUILT_IN, _try_agent)
    lines.append(_row("git", None if shutil.which("git") else "Install git, which git(...) needs.", ""))
    lines += heading("Keys")
    lines += [
        _row(name, None if os.environ.get(name) else "Export it, or put it in .env.", "set") for name in KEY_VARIABLES
    ]
    lines += [_row(name, None, "set") for name in TOKEN_VARIABLES if os.environ.get(name)]
    problems = []
    if not default.isolated:
        problems.append(no_sandbox_advice())
    if problem := await _start_problem(default):
        problems.append(problem)
    if root:
        problems += _project_problems(root)
    lines += heading("This project" if root else "This machine")
    lines += [["  ", word("problem", 9), line] for problem in problems for line in problem.splitlines()]
    terminal.show_results(lines if problems else [*lines, ["  ", word("ok", 9), "ready to run"]])
    return 1 if problems else 0


async def _start_problem(sandbox: Sandbox) -> str | None:
    """Start it, and run a command in it. An image that is not here yet is left for `prepare` to get."""
    if not sandbox.describe().get("imageId", True):
        return None
    try:
        await sandbox.prepare()
        box = await sandbox.start(None, Launch())
        try:
            result = await box.exec("true", timeout=START_SECONDS)
        finally:
            await box.close()
    except (InfraError, OSError) as error:
        return f"{sandbox.id} cannot run a command: {error}"
    if not result:
        return f"{sandbox.id} cannot run a command: `true` exited with {result.exit_code}. {result.stderr}"
    return None


def _plugin_rows(kind: str, built_in: Collection[str], trial: Callable[[plugins.Plugin], Line]) -> Iterator[Line]:
    installed = plugins.installed(kind)
    for plugin in installed:
        try:
            if clash := plugins.clash_of(plugin, installed, built_in):
                raise UsageError(clash)
            yield trial(plugin)
        except UsageError as error:
            yield ["  ", word("problem", 9), f"{plugin.name} ".ljust(20), one_line(str(error), 1000)]


def _try_sandbox(plugin: plugins.Plugin) -> Line:
    source = f"from {plugin.package} {plugin.version}"
    if not accepts(plugin.load(), 0):
        return _row(plugin.name, None, f"{source}, not tried since it needs options")
    return _row(plugin.name, named_sandbox(plugin.name).problem(), source)


def _try_agent(plugin: plugins.Plugin) -> Line:
    """One that needs a model is only loaded, since it may refuse a made-up one."""
    usage = usage_of(plugin)
    problem = named_agent(plugin.name).problem(default_sandbox()) if accepts(plugin.load(), 0) else None
    return _row(plugin.name, problem, f"--agent {usage}, from {plugin.package} {plugin.version}")


def _row(name: str, problem: str | None, state: str) -> Line:
    return ["  ", word("missing" if problem else "ok", 9), f"{name} ".ljust(20), problem or state]


def _project_problems(root: Path) -> list[str]:
    problems: list[str] = []
    try:
        plan = plan_for(root, Request())
        problems += dict.fromkeys(filter(None, map(machine_problem, plan.cells)))
        check_settings(plan, plan.cells, before_setup=True)
    except UsageError as error:
        problems.append(str(error))
    return problems
