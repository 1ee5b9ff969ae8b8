"""`app list` and `app run`."""

import os
from typing import TYPE_CHECKING, Any

import click

from fairtrial.cli import options
from fairtrial.cli.options import handler

if TYPE_CHECKING:
    from fairtrial.cli.invocation import Invocation
    from fairtrial.records.format import Request


class _AppGroup(click.Group):
    """Under `app`, every error exits 1, a mistyped flag too."""

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except click.UsageError as error:
            error.show()
            context.exit(1)


@click.group(cls=_AppGroup)
def app() -> None:
    """Evaluate an application's own agent, in its own process."""


entry = options.together(
    click.option(
        "--entry", metavar="FILE_OR_MODULE", help="Default: fairtrial's `entry` in pyproject.toml or package.json."
    ),
    click.option(
        "--export", default="evals", metavar="NAME", help="The name of the Evals object. Default: evals, or default."
    ),
    click.option("--suite", "suites", multiple=True, metavar="ID", help="Only this suite. Repeatable."),
)


def _request(call: "Invocation", **fields: Any) -> "Request":
    from fairtrial.planning.suites import configured_entry, is_entry_file

    name = call.flags["entry"]
    if name and is_entry_file(name):
        name = os.path.relpath(name, call.root)
    return call.request(kind="app", entry=name or configured_entry(call.root), **fields)


@app.command("list")
@entry
@options.reading
@handler
def list_(call: "Invocation") -> int:
    """List the suites and their cases."""
    from fairtrial.commands.suites import list_suites
    from fairtrial.planning.suites import load_suites

    request = _request(call)
    with call.session() as session:
        return list_suites(session, load_suites(call.root, str(request.entry), request.export), call.flags["suites"])


@app.command()
@entry
@click.option("--case", "cases", multiple=True, metavar="ID [ID...]", help="Only these cases of --suite.")
@click.argument("more_cases", nargs=-1, metavar="")
@options.together(options.runs, options.concurrency, options.budget, options.junit, options.progress)
@handler
def run(call: "Invocation") -> int:
    """Run the suites, in the order of their definition."""
    from fairtrial.commands.outputs import Outputs
    from fairtrial.commands.suites import run_suites
    from fairtrial.core.errors import UsageError
    from fairtrial.core.signals import EXIT_CODES
    from fairtrial.planning.suites import load_suites

    flags, outputs = call.flags, Outputs(call.flags["junit"])
    if flags["more_cases"] and not flags["cases"]:
        raise UsageError(f"Unexpected argument {flags['more_cases'][0]!r}. Choose with --suite ID and --case ID.")
    request = _request(call, cases=flags["cases"] + flags["more_cases"])
    outputs.check()
    with call.session() as session:
        suites = load_suites(call.root, str(request.entry), request.export)
        code = outputs.deliver(session, call.wait_for(run_suites(session, suites, flags["suites"], request)))
        return EXIT_CODES.get(session.interrupts.received or "", code)


COMMANDS = [app]
