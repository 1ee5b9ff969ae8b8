"""`show`, `trace`, `export`, `checkout`, `shell`, `view`, `compare`, `analyze`, `history` and `query`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from fairtrial.cli import options
from fairtrial.cli.options import handler

if TYPE_CHECKING:
    from fairtrial.cli.invocation import Invocation


def _markdown(call: "Invocation") -> bool:
    from fairtrial.core.errors import UsageError

    if call.flags["md"] and call.flags["json"]:
        raise UsageError("Choose --md or --json, since both print to stdout.")
    return bool(call.flags["md"])


def _is_given(argument: str) -> bool:
    return click.get_current_context().get_parameter_source(argument) == click.core.ParameterSource.COMMANDLINE


@click.command()
@options.run_name
@click.option("--by", metavar="FIELD", help="Show pass rates and scores by this field of the cases.")
@click.option("--this-commit", is_flag=True, help="Show every run of the commit that is checked out.")
@click.option("--md", is_flag=True, help="Print the run's summary.md.")
@click.option("--html", type=click.Path(path_type=Path), metavar="FILE", help="Write the report.")
@options.reading
@handler
def show(call: "Invocation") -> int:
    """Show a run's results.

    RUN is an id, a unique prefix, `latest` (the default) or `latest~N`.
    """
    from fairtrial.commands import stored
    from fairtrial.core.errors import UsageError

    flags, names = call.flags, [call.flags["run"]]
    if flags["by"] is not None:
        if flags["html"] or flags["this_commit"]:
            raise UsageError("--by prints the tables of one run, so it takes neither --html nor --this-commit.")
        return stored.show_by(call.terminal, call.root, flags["run"], flags["by"], _markdown(call))
    if flags["this_commit"]:
        from fairtrial.results.branches.runs import current_origin, runs_of_commit, stored_runs

        if _is_given("run"):
            raise UsageError("Name a run or use --this-commit, not both.")
        here = current_origin(call.root)
        names = sorted(run.id for run in runs_of_commit(stored_runs(call.root), here))
    return stored.show(call.terminal, call.root, names, _markdown(call), flags["html"])


@click.command()
@click.argument("attempt", default="latest", shell_complete=options.complete_runs)
@click.option("--requests", is_flag=True, help="Also show what the model was sent.")
@click.option("-v", "--verbose", is_flag=True, help="Show every message and output whole.")
@options.together(options.as_json, options.basics)
@handler
def trace(call: "Invocation") -> int:
    """Show one attempt as a timeline.

    ATTEMPT is RUN/NUMBER, such as latest/3. A run alone lists its attempts.
    """
    from fairtrial.commands import trace

    return trace.trace(call.terminal, call.root, call.flags["attempt"], call.flags["requests"])


@click.command()
@options.run_name
@click.option(
    "--atif", required=True, type=click.Path(path_type=Path), metavar="DIR", help="The folder for the trajectories."
)
@options.basics
@handler
def export(call: "Invocation") -> int:
    """Write a run's attempts as ATIF trajectories.

    RUN is `latest` by default. RUN/NUMBER, such as latest/3, names one attempt. Nothing in DIR is overwritten.
    """
    from fairtrial.commands import export

    return export.export(call.terminal, call.root, call.flags["run"], call.flags["atif"])


@click.command()
@click.argument("attempt", shell_complete=options.complete_runs)
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@options.basics
@handler
def checkout(call: "Invocation") -> int:
    """Put the workspace that an attempt's agent left into a folder.

    ATTEMPT is RUN/NUMBER, such as latest/3. DIR must be new or empty.
    """
    from fairtrial.commands import checkout

    return call.wait_for(checkout.checkout(call.terminal, call.root, call.flags["attempt"], call.flags["folder"]))


@click.command()
@click.argument("attempt", default="latest", shell_complete=options.complete_runs)
@click.option("-c", "command", metavar="COMMAND", help="Run this shell line, and exit with its code.")
@options.basics
@handler
def shell(call: "Invocation") -> int:
    """Open a terminal in the workspace that an attempt's agent left.

    ATTEMPT is RUN/NUMBER, such as latest/3. It runs in a new sandbox like the attempt's own.
    """
    from fairtrial.commands import shell
    from fairtrial.sandboxes.terminal import terminal_restored

    with terminal_restored():
        return call.wait_for(shell.shell(call.terminal, call.root, call.flags["attempt"], call.flags["command"]))


@click.command()
@options.run_name
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="Default: any that is free.")
@click.option("--open/--no-open", "opens", default=True, help="Whether to open a browser. Default: it does.")
@options.basics
@handler
def view(call: "Invocation") -> int:
    """Serve the project's runs to a browser, until Ctrl-C.

    It opens at RUN, which is `latest` by default. Only this machine can reach it, and only by the printed address.
    """
    from fairtrial.commands.view import view

    flags = call.flags
    return view(call.terminal, call.root, flags["run"] if _is_given("run") else None, flags["port"], flags["opens"])


@click.command()
@click.argument("base", default="latest~1", shell_complete=options.complete_runs)
@click.argument("head", default="latest", shell_complete=options.complete_runs)
@click.option("--against", metavar="BRANCH", help="Compare this commit's runs with the newest finished ones of BRANCH.")
@click.option(
    "--allow-missing",
    multiple=True,
    metavar="NAME",
    help="With --against: this suite, experiment or evaluation need not have run. Repeatable, and * matches any text.",
)
@click.option(
    "--fail-on-regression", is_flag=True, help="Exit 1 if HEAD is shown to be worse, and 3 if results are missing."
)
@click.option("--md", is_flag=True, help="Print Markdown for a pull request.")
@options.reading
@handler
def compare(call: "Invocation") -> int:
    """Compare two runs, or this commit with a branch.

    By default it compares the last run with the one before.
    """
    from fairtrial.commands import compare
    from fairtrial.core.errors import UsageError

    flags, md = call.flags, _markdown(call)
    if flags["against"] is None:
        if flags["allow_missing"]:
            raise UsageError("--allow-missing needs --against BRANCH.")
        result = compare.two_runs(call.root, flags["base"], flags["head"], flags["fail_on_regression"])
    elif _is_given("base"):
        raise UsageError("--against finds the runs of both sides itself, so it takes no BASE or HEAD.")
    else:
        result = compare.against_branch(call.root, flags["against"], flags["allow_missing"])
    return compare.deliver(call.terminal, result, md, flags["fail_on_regression"])


@click.command()
@options.run_name
@options.reading
@handler
def analyze(call: "Invocation") -> int:
    """Have the config's analysis model explain a run."""
    from fairtrial.commands import stored

    with call.session():
        return call.wait_for(stored.analyze(call.terminal, call.root, call.flags["run"]))


@click.command()
@click.argument("evaluation", required=False)
@click.option(
    "--limit", type=click.IntRange(1, 10**9), default=20, metavar="N", help="At most this many rows. Default: 20."
)
@options.together(options.as_json, options.basics)
@handler
def history(call: "Invocation") -> int:
    """List the runs, or one evaluation's results across them."""
    from fairtrial.commands import history

    return history.history(call.terminal, call.root, call.flags["evaluation"], call.flags["limit"])


@click.command()
@click.argument("sql")
@options.together(options.as_json, options.basics)
@handler
def query(call: "Invocation") -> int:
    """Run read-only SQL over all runs.

    Tables and views: runs, cells, attempts, samples, pass_rates, scores, score_means, flaky, costs, failures, remarks.
    """
    from fairtrial.commands import history

    return history.query(call.terminal, call.root, call.flags["sql"])


COMMANDS = [show, trace, export, checkout, shell, view, compare, analyze, history, query]
