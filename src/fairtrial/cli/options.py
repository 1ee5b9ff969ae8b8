"""Flags that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from fairtrial.cli.invocation import Invocation

F = TypeVar("F", bound=Callable[..., Any])
COUNT = click.IntRange(min=1)


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def handler(command: Callable[["Invocation"], int]) -> Callable[..., None]:
    """Makes click's callback out of a function that takes the parsed call and returns the exit code."""

    @functools.wraps(command)
    def callback(**flags: Any) -> None:
        from fairtrial.cli.invocation import invoke

        invoke(flags, command)

    return callback


def _choice(flag: str, choices: str, help: str) -> Callable[[Any], Any]:
    return click.option(flag, type=click.Choice(choices.split()), help=help)


def complete_runs(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    folders = (up / ".fairtrial" / "runs" for up in (Path.cwd(), *Path.cwd().parents))
    folder = next((each for each in folders if each.is_dir()), None)
    ids = sorted((each.name for each in folder.glob("[0-9]*")), reverse=True) if folder else []
    return [name for name in ["latest", *ids] if name.startswith(start)]


def complete_agents(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    from fairtrial.agents.registry import BUILT_IN, NAMED_ALONE, NAMED_WITH_MODEL

    names = [*(f"{name}:" for name in NAMED_WITH_MODEL), *NAMED_ALONE, *_added("agent", BUILT_IN)]
    return [name for name in names if name.startswith(start)]


def complete_sandboxes(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    from fairtrial.sandboxes import BUILT_IN

    return [name for name in (*BUILT_IN, *_added("sandbox", BUILT_IN)) if name.startswith(start)]


def _added(kind: str, built_in: tuple[str, ...]) -> list[str]:
    from fairtrial.core.plugins import installed

    return sorted({plugin.name for plugin in installed(kind)}.difference(built_in))


tasks = together(
    click.option("--tasks", metavar="DIR", help="Take the Harbor task folders under DIR. It needs no project."),
    _choice("--engine", "docker podman", "With --tasks: what runs them. Default: the first that answers."),
    click.option("--pass-at", type=float, metavar="REWARD", help="With --tasks: the least that passes. Default: 1."),
    click.option("--allow-env", multiple=True, metavar="NAME", help="With --tasks: give tasks this variable."),
    click.option("--skip-refused", is_flag=True, help="With --tasks: skip those that cannot be run as written."),
)
run_name = click.argument("run", default="latest", shell_complete=complete_runs)
basics = together(
    click.option("--color/--no-color", default=None, help="Force colour and animation on, or off."),
    click.option("--env", "env_files", multiple=True, metavar="FILE", help="Load this environment file, and no other."),
)
as_json = click.option("--json", is_flag=True, help="Print one JSON document. Everything else goes to stderr.")
verbose = click.option("-v", "--verbose", is_flag=True, help="Show every attempt, concern and suggestion.")
reading = together(as_json, verbose, basics)
concurrency = click.option("--concurrency", type=COUNT, metavar="N", help="Attempts at once.")
junit = click.option(
    "--junit", type=click.Path(path_type=Path, resolve_path=True), metavar="FILE", help="Also write JUnit XML."
)
runs = click.option("--runs", "--repetitions", type=COUNT, metavar="N", help="Attempts for each cell and case.")
tags = click.option("--tag", "tags", multiple=True, metavar="TAG", help="Only with this tag; '!TAG' for without.")
profile = click.option("--profile", metavar="NAME", help="Apply a profile of the config.")
agents = click.option(
    "--agent", "agents", multiple=True, metavar="NAME[:MODEL]", shell_complete=complete_agents, help="Use this agent."
)
sandboxes = click.option(
    "--sandbox", "sandboxes", multiple=True, metavar="NAME", shell_complete=complete_sandboxes, help="Use this sandbox."
)
progress = together(
    _choice("--ui", "auto live plain agent", "How progress is shown."),
    _choice("--log-order", "stream grouped", "Print logs as they come, or by attempt."),
    _choice("--log-prefix", "task none", "Start each log line with its attempt."),
    _choice("--output-logs", "full errors-only none", "Whose logs are printed."),
    reading,
)
budget = together(
    click.option("--max-attempts", type=COUNT, metavar="N", help="Stop, resumably, after this many attempts."),
    click.option("--max-usd", type=click.FloatRange(min=0, min_open=True), metavar="X", help="... or dollars."),
    click.option("--max-tokens", type=COUNT, metavar="N", help="... or tokens."),
    click.option("--max-duration", metavar="TIME", help="... or this long, such as 30m."),
)
cases = together(
    click.option("--case", "cases", multiple=True, metavar="KEY", help="Only this case. Repeatable."),
    click.option("--where", multiple=True, metavar="FIELD=VALUE", help="Only cases with this value. Repeatable."),
    click.option(
        "--failed",
        "failed_in",
        is_flag=False,
        flag_value="latest",
        metavar="[RUN]",
        shell_complete=complete_runs,
        help="Only what had a fail or an infra error in RUN. Default: latest.",
    ),
)
running = together(
    tags,
    cases,
    click.option("--dry-run", "--dry", "dry", is_flag=True, help="Show the plan, and run nothing."),
    runs,
    concurrency,
    profile,
    budget,
    click.option(
        "--resume",
        is_flag=False,
        flag_value="",
        metavar="[ID]",
        shell_complete=complete_runs,
        help="Go on with a stopped run.",
    ),
    _choice("--executor", "local ray", "Run here, or on the Ray cluster at RAY_ADDRESS."),
    junit,
    progress,
)
