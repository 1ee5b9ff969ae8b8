"""`shell`: a terminal in the workspace that an attempt's agent left, in a sandbox like its own."""

import os
from pathlib import Path

from fairtrial.commands.left_workspace import gaps_in, left_workspace
from fairtrial.commands.reopening import Reopening
from fairtrial.core.errors import UsageError
from fairtrial.records.traces import DAMAGE
from fairtrial.reporting.terminal import Terminal
from fairtrial.sandboxes.terminal import STDERR, STDIN, STDOUT, attach

_BEST_SHELL = "command -v bash >/dev/null && exec bash; exec sh"


async def shell(terminal: Terminal, root: Path, name: str, command: str | None) -> int:
    left = left_workspace(root, name)
    reopening = Reopening(left, terminal)
    # A terminal has one stream for both outputs, which would lose a command's redirection of either.
    in_terminal = all(map(os.isatty, (STDIN, STDOUT) if command is None else (STDIN, STDOUT, STDERR)))
    async with reopening.box() as box:
        remade = Path(box.workspace) if reopening.has_set_up_again else None
        try:
            notes = [*reopening.notes, *gaps_in(left, remade)]
            for step in left.steps:
                await box.files.restore(step.diff.recorded)
        except DAMAGE:
            raise UsageError(f"{left.attempt.id} cannot be opened: {left.attempt.artifacts} is damaged.") from None
        if command is None and in_terminal:
            kind = left.cell.sandbox.get("sandbox")
            place = "on the host, with no isolation" if kind == "host" else f"in {kind}"
            notes.insert(0, f"The workspace of {left.attempt.id}, {place}. It is thrown away when you exit.")
        terminal.write(notes, "stderr")
        return await attach(box, ["/bin/sh", "-c", _BEST_SHELL if command is None else command], in_terminal)
