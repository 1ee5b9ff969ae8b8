"""`run`, `check`, `regrade` and `prepare`."""

from typing import TYPE_CHECKING, Any

import click

from fairtrial.cli import options
from fairtrial.cli.options import handler

if TYPE_CHECKING:
    from fairtrial.cli.invocation import Invocation

filters = click.argument("filters", nargs=-1, metavar="[FILTER]...")


@click.command()
@filters
@options.agents
@options.running
@handler
def run(call: "Invocation") -> int:
    """Run evaluations.

    A FILTER is part of a file's path, or else of an evaluation's name or a cell's key.
    """
    return start_or_resume(call, kind="run")


def start_or_resume(call: "Invocation", rerun: Any = None, **fields: Any) -> int:
    from fairtrial.commands import run
    from fairtrial.commands.outputs import Outputs
    from fairtrial.core.errors import UsageError

    flags, request, outputs = call.flags, call.request(**fields), Outputs(call.flags["junit"])
    if flags["resume"] is None:
        call.require_project()
    elif flags["dry"] or rerun:
        raise UsageError("--resume goes with neither --dry-run nor --rerun. `fairtrial show` tells what is left.")
    with call.session(track=not flags["dry"]) as session:
        if flags["dry"]:
            return run.dry_run(session, request, rerun, flags.get("lifecycle", False))
        outputs.check()
        if flags["resume"] is not None:
            return call.wait_for(run.resume(session, flags["resume"], request, outputs))
        return call.wait_for(run.start(session, request, outputs, rerun))


@click.command()
@filters
@options.together(options.tags, options.profile, options.concurrency)
@click.option("--strict", is_flag=True, help="Also fail for an unnoticed file or a missing reference.")
@options.progress
@handler
def check(call: "Invocation") -> int:
    """Test the evaluations: reference() must pass, and noop() must fail.

    Then each file of the reference's change is taken back in turn, to find those that no assertion notices.
    """
    from fairtrial.commands.check import check

    call.require_project()
    with call.session(track=False) as session:
        return call.wait_for(check(session, call.request(kind="check", agents=("noop",)), call.flags["strict"]))


@click.command()
@options.run_name
@options.together(options.concurrency, options.junit, options.progress)
@handler
def regrade(call: "Invocation") -> int:
    """Apply today's assertions to a run's recorded turns, with no agent call."""
    from fairtrial.commands.outputs import Outputs
    from fairtrial.commands.regrade import regrade

    outputs = Outputs(call.flags["junit"])
    outputs.check()
    with call.session(track=False) as session:
        return call.wait_for(regrade(session, call.flags["run"], call.flags["concurrency"], outputs))


@click.command()
@filters
@options.together(options.tags, options.agents, options.profile, options.basics)
@handler
def prepare(call: "Invocation") -> int:
    """Install the agents and build the environments, and run no attempt."""
    from fairtrial.commands.prepare import prepare

    call.require_project()
    with call.session(track=False) as session:
        return call.wait_for(prepare(session, call.request()))


COMMANDS = [run, check, regrade, prepare]
