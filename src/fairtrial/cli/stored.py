"""`show`, `trace`, `checkout`, `shell`, `view`, `compare`, `analyze`, `history` and `query`."""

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


@click.command()
@options.run_name
@click.option("--md", is_flag=True, help="Print the run's summary.md.")
@click.option("--html", type=click.Path(path_type=Path), metavar="FILE", help="Write the report.")
@options.reading
@handler
def show(call: "Invocation") -> int:
    """Show a run's results.

    RUN is an id, a unique prefix, `latest` (the default) or `latest~N`.
    """
    from fairtrial.commands import stored

    return stored.show(call.terminal, call.root, call.flags["run"], _markdown(call), call.flags["html"])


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
@options.basics
@handler
def view(call: "Invocation") -> int:
    """Open a run's report in the browser."""
    from fairtrial.commands import stored

    return stored.view(call.terminal, call.root, call.flags["run"])


@click.command()
@click.argument("base", default="latest~1", shell_complete=options.complete_runs)
@click.argument("head", default="latest", shell_complete=options.complete_runs)
@click.option("--fail-on-regression", is_flag=True, help="Exit 1 if HEAD is shown to be worse.")
@click.option("--md", is_flag=True, help="Print Markdown for a pull request.")
@options.reading
@handler
def compare(call: "Invocation") -> int:
    """Compare two runs: by default the last one against the one before."""
    from fairtrial.commands import stored

    flags = call.flags
    return stored.compare(
        call.terminal, call.root, flags["base"], flags["head"], _markdown(call), flags["fail_on_regression"]
    )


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


COMMANDS = [show, trace, checkout, shell, view, compare, analyze, history, query]
