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
@options.sandboxes
@options.tasks
@options.running
@handler
def run(call: "Invocation") -> int:
    """Run evaluations.

    A FILTER is part of a file's path, or else of an evaluation's name or a cell's key.
    ID:: is one evaluation alone, and ID::KEY one of its cells.
    """
    if word := word_after_failed(call):
        call.flags["filters"] += (word,)
    return start_or_resume(call, kind="run")


def word_after_failed(call: "Invocation") -> str | None:
    """Takes back the word that a bare --failed swallowed, if it names no run."""
    word: str | None = call.flags["failed_in"]
    if word is None:
        return None
    from fairtrial.planning.failures import names_a_run

    if names_a_run(call.root, word):
        return None
    call.flags["failed_in"] = "latest"
    call.terminal.write([f"note: {word!r} names no run, so it narrows what failed in the latest one."], "stderr")
    return word


def start_or_resume(call: "Invocation", **fields: Any) -> int:
    from fairtrial.core.collector import loading_modules

    with loading_modules():
        from fairtrial.commands import run
        from fairtrial.commands.outputs import Outputs
        from fairtrial.core.errors import UsageError
        from fairtrial.planning.failures import request_for_failures
        from fairtrial.records.record import find_run, read_record

    flags, request, outputs = call.flags, call.request(**fields), Outputs(call.flags["junit"])
    source = None
    if flags["resume"] is not None:
        if flags["dry"] or request.rerun:
            raise UsageError("--resume goes with neither --dry-run nor --rerun. `fairtrial show` tells what is left.")
    elif flags["failed_in"] is not None:
        source = read_record(find_run(call.root, flags["failed_in"]))
        request = request_for_failures(request, source)
    else:
        call.require_project()
    if not flags["dry"]:
        outputs.check()
    with call.session() as session:
        if source and request.failed and not request.failed.cells:
            return run.nothing_failed(session, request, source, outputs, flags["dry"])
        if flags["dry"]:
            return run.dry_run(session, request, flags.get("lifecycle", False))
        if flags["resume"] is not None:
            return call.wait_for(run.resume(session, flags["resume"], request, outputs, flags["failed_in"]))
        return call.wait_for(run.start(session, request, outputs))


@click.command()
@filters
@options.together(options.tags, options.sandboxes, options.tasks, options.profile, options.concurrency)
@click.option("--strict", is_flag=True, help="Also fail for an unnoticed file or a missing reference.")
@options.progress
@handler
def check(call: "Invocation") -> int:
    """Test the evaluations: reference() must pass, and noop() and the built-in cheats must fail.

    Each file of the reference's change is also taken back in turn, to find those that no assertion notices.
    """
    from fairtrial.commands.check import check

    call.require_project()
    with call.session() as session:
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
    with call.session() as session:
        return call.wait_for(regrade(session, call.flags["run"], call.flags["concurrency"], outputs))


@click.command()
@filters
@options.together(options.tags, options.agents, options.sandboxes, options.tasks, options.profile, options.basics)
@handler
def prepare(call: "Invocation") -> int:
    """Install the agents and build the environments, and run no attempt."""
    from fairtrial.commands.prepare import prepare

    call.require_project()
    with call.session() as session:
        return call.wait_for(prepare(session, call.request()))


COMMANDS = [run, check, regrade, prepare]
