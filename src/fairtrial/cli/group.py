"""The `fairtrial` command, with every subcommand."""

import os

import click

import fairtrial
from fairtrial.cli import app, exp, machine, run, stored


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(fairtrial.__version__, prog_name="fairtrial")
@click.option("-C", "folder", type=click.Path(exists=True, file_okay=False), help="Start from this folder.")
@click.option("--env", "env_files", multiple=True, hidden=True)
@click.option("--parent", type=int, hidden=True, help="The socket of the fairtrial.run() that started it.")
def group(folder: str | None, env_files: tuple[str, ...], parent: int | None) -> None:
    """A test runner for AI agents: does the agent do the job, and did my change help?"""
    if folder:
        os.chdir(folder)


for _module in (run, exp, app, stored, machine):
    for _command in _module.COMMANDS:
        group.add_command(_command)
