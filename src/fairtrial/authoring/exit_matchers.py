"""The matcher of how a command ended. One that never started has not failed any test."""

import re

from fairtrial.authoring.findings import Finding, Misuse, Shown, short
from fairtrial.authoring.ledger import current_ledger
from fairtrial.core.turns import ExecResult

_COULD_NOT_START = {126: "it is not executable", 127: "a program was not found"}
_GRADERS_TOOLS = (
    "pytest py.test unittest nose2 tox nox coverage vitest jest mocha ava playwright tsc rspec phpunit "
    "python python3 uv node npm npx pnpm yarn cargo go"
)
_RUN_SCRIPTS = ("npm", "pnpm", "yarn", "bun", "make")
_INSTALLED = r"(^|/)(node_modules/\.bin|[\w.-]*venv[\w.-]*/bin|\.?env/bin|\.[tn]ox/[^/]+/bin)/[^/]+$"
_NOT_STARTED = (
    r"(?m)^\S+: (?:(?:line )?\d+: )?(?:exec: |failed to run command )?['\u2018]?([^\s:'\u2019]+)['\u2019]?: "
    r"(?:(?:command )?not found|No such file or directory|Permission denied|cannot execute|\S+: bad interpreter)"
)
"""As dash, bash, BusyBox, `env` and `timeout` word it."""
_NO_MODULE = r"(?m)^\S*python[\d.]*: No module named '?([\w.]+)'?$"


def to_succeed(value: object) -> Finding:
    if not isinstance(value, ExecResult):
        raise Misuse(f"expected the result of c.exec(), got {short(value)}")
    finding = Finding(value.exit_code == 0, "command", "succeed", label=value.command)
    finding.detail = f"exit code {value.exit_code}"
    if finding.holds and not value.timed_out:
        return finding
    output = "\n".join(filter(None, [value.stdout.strip(), value.stderr.strip()]))
    finding.actual = Shown(output) or None
    if value.timed_out:
        finding.fails_either_way, finding.detail = True, "timed out"
    elif value.exit_code is None:
        finding.fails_either_way, finding.detail = True, "still running"
    elif tool := _missing_tool(value, output):
        finding.doubt = (
            f"the command could not start, because {tool} is missing or cannot be run, so nothing was tested. "
            "Install it in the environment's setup. If the agent may have removed it, use c.run_tests, "
            "which takes the test runner from the environment"
        )
    elif why := _COULD_NOT_START.get(value.exit_code):
        finding.fails_either_way, finding.detail = True, f"and it could not start: {why} ({finding.detail})"
    elif value.exit_code == 1 and (module := _missing_module(value, output)):
        finding.fails_either_way, finding.detail = True, f"and it could not start: there is no module {module}"
    return finding


def _missing_tool(result: ExecResult, output: str) -> str | None:
    """A program of the grader's own, and not one that the agent was to make."""
    tools = _GRADERS_TOOLS.split()
    if result.exit_code not in _COULD_NOT_START:
        module = _missing_module(result, output) if result.exit_code == 1 else None
        return module if module in tools else None
    # The agent's code can print anything, so the command itself must ask for the program.
    programs = _programs(result)
    runs_a_script = any(name.rpartition("/")[2] in _RUN_SCRIPTS for name in programs)
    for missing in re.findall(_NOT_STARTED, output):
        program = missing.rpartition("/")[2]
        is_known = missing in tools or (program in tools and re.search(_INSTALLED, missing))
        if is_known or _was_installed(missing):
            if runs_a_script or any(missing in (name, name.rpartition("/")[2]) for name in programs):
                return str(missing)
    return None


def _was_installed(missing: str) -> bool:
    """Whether the agent found it among the dependencies, and removed or changed it."""
    ledger, program = current_ledger.get(), missing.rpartition("/")[2]
    if ledger is None or ("/" in missing and not re.search(_INSTALLED, missing)):
        return False
    for turn in ledger.turns:
        for change in turn.diff.changes:
            is_the_program = change.path.endswith(f"/{program}") and re.search(_INSTALLED, change.path)
            # What is in node_modules/.bin is only a link into the package.
            is_its_package = change.status == "deleted" and f"/node_modules/{program}/" in f"/{change.path}"
            if change.status != "added" and (is_the_program or is_its_package):
                return True
    return False


def _missing_module(result: ExecResult, output: str) -> str | None:
    """Of `python -m`, which exits 1 like a failing test."""
    found = re.search(_NO_MODULE, output)
    return found[1] if found and found[1] in _programs(result) else None


def _programs(result: ExecResult) -> list[str]:
    from fairtrial.shell.commands import flattened
    from fairtrial.shell.reading import commands_in

    return [command.name.text for command in flattened(commands_in(result.command))]
