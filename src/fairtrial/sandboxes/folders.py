"""The host folder behind a bubblewrap or host sandbox."""

import asyncio
import shutil
from pathlib import Path

from fairtrial.core.trees import remove_tree
from fairtrial.sandboxes.base import Built
from fairtrial.sandboxes.cache import new_scratch
from fairtrial.sandboxes.programs import run_program

PARTS = ("workspace", "home")


async def fresh_folder(built: Built | None) -> Path:
    """A new folder with its own copy of the workspace and the home."""
    folder = new_scratch()
    try:
        for part in PARTS:
            if built is None:
                (folder / part).mkdir()
            elif built.large:
                await run_program("sandbox", "cp", "-a", built.folder / part, folder / part)
            else:
                shutil.copytree(built.folder / part, folder / part, symlinks=True, ignore=_special)
    except BaseException:
        await asyncio.to_thread(remove_tree, folder)
        raise
    return folder


def _special(folder: str, names: list[str]) -> list[str]:
    """A set-up command may leave a socket or a FIFO, which cannot be copied."""
    return [name for name in names if Path(folder, name).is_socket() or Path(folder, name).is_fifo()]


def move_parts(source: Path, dest: Path) -> None:
    for part in PARTS:
        (source / part).rename(dest / part)
