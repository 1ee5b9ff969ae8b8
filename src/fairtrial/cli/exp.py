"""`exp`."""

import sys
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import click

from fairtrial.cli import options
from fairtrial.cli.options import handler
from fairtrial.cli.run import start_or_resume, word_after_failed

if TYPE_CHECKING:
    from fairtrial.cli.invocation import Invocation


@click.command()
@click.argument("selector", required=False)
@click.argument("filters", nargs=-1, metavar="[EVAL_PREFIX]...")
@click.option(
    "--rerun",
    is_flag=False,
    flag_value="failed",
    metavar="[all]",
    help="Give the failed attempts a second try, which no rate counts. With `all`, start afresh.",
)
@click.option("--lifecycle", is_flag=True, help="With --dry, list the steps of one attempt.")
@options.running
@handler
def exp(call: "Invocation") -> int:
    """Run experiments, adopting or regrading earlier attempts whose agent had the same inputs.

    SELECTOR is an experiment's id, a folder, or the start of a file's name.
    `exp list [SELECTOR]` lists experiments.
    """
    from fairtrial.core.errors import UsageError

    flags = call.flags
    if flags["rerun"] not in (None, "failed", "all"):
        # The word after a bare --rerun is a selector or a prefix.
        _put_back(flags, "--rerun", flags["rerun"])
        flags["rerun"] = "failed"
    if word := word_after_failed(call):
        _put_back(flags, "--failed", word)
    if flags["selector"] == "list":
        from fairtrial.commands.experiments import list_experiments

        if len(flags["filters"]) > 1:
            raise UsageError("exp list takes at most one selector.")
        call.require_project()
        with call.session() as session:
            return list_experiments(session, next(iter(flags["filters"]), None))
    if flags["selector"] is None and flags["resume"] is None and flags["failed_in"] is None:
        raise UsageError("Name an experiment. To see them: fairtrial exp list")
    if flags["lifecycle"] and not flags["dry"]:
        raise UsageError("--lifecycle goes with --dry.")
    return start_or_resume(call, kind="exp")


def _put_back(flags: dict[str, Any], flag: str, word: str) -> None:
    """Makes the word after a bare flag an argument again. Click forgets the order, and the first is the selector."""
    before_flag = list(takewhile(lambda each: each != flag, sys.argv[sys.argv.index("exp") + 1 :]))
    selector = flags["selector"]
    if selector in before_flag:
        flags["filters"] = (word, *flags["filters"])
        return
    flags["selector"] = word
    if selector is not None:
        flags["filters"] = (selector, *flags["filters"])


COMMANDS = [exp]
