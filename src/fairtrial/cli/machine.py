"""`init`, `types`, `doctor`, `clean` and `completion`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from fairtrial.cli import options
from fairtrial.cli.options import handler

if TYPE_CHECKING:
    from fairtrial.cli.invocation import Invocation


@click.command()
@click.option("--ts", is_flag=True, help="Write it in TypeScript, with types.")
@options.basics
@handler
def init(call: "Invocation") -> int:
    """Write a small project that passes at once, with no key."""
    from fairtrial.commands.init import init

    return init(call.terminal, Path.cwd(), call.flags["ts"])


@click.command()
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@options.basics
@handler
def types(call: "Invocation") -> int:
    """Write fairtrial.d.ts, the types for TypeScript, into the project's root or FOLDER."""
    from fairtrial.commands.init import write_types

    return write_types(call.terminal, call.flags["folder"] or call.root)


@click.command()
@options.basics
@handler
def doctor(call: "Invocation") -> int:
    """Check the sandboxes, agents and keys."""
    from fairtrial.commands.doctor import doctor

    with call.session():
        return call.wait_for(doctor(call.terminal, call.project))


@click.command()
@click.option("--agents", is_flag=True, help="Also remove the installed agents.")
@click.option("--keep-runs", type=click.IntRange(min=0), metavar="N", help="Also remove all but the newest N runs.")
@options.basics
@handler
def clean(call: "Invocation") -> int:
    """Remove built environments, images and what killed runs left."""
    from fairtrial.commands.clean import clean

    return clean(call.terminal, call.root, call.flags["agents"], call.flags["keep_runs"])


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print a shell's completion script.

    For bash, add to ~/.bashrc: eval "$(fairtrial completion bash)"
    """
    from click.shell_completion import get_completion_class

    script = get_completion_class(shell)
    assert script
    click.echo(script(click.get_current_context().find_root().command, {}, "fairtrial", "_FAIRTRIAL_COMPLETE").source())


COMMANDS = [init, types, doctor, clean, completion]
