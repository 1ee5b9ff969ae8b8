"""How a task's commands are run and its folders are put in place."""

import os
from collections.abc import Iterable

from fairtrial.core.diffs import FileChange
from fairtrial.core.trees import Item
from fairtrial.sandboxes.box import Box

# Tasks are written for bash, and an image such as busybox has only sh.
BASH = '"$(command -v bash || echo /bin/sh)"'
SHELL = ["/bin/sh", "-c", f'exec {BASH} -c "$0"']
"""One more word is the line to run."""
LOGS = ("/logs/agent", "/logs/verifier", "/logs/artifacts")


async def put_folder(box: Box, items: Iterable[Item], dest: str, script: str = "") -> None:
    """`script` is made executable."""
    changes = (item._replace(mode=0o755) if item.path == script else item for item in items)
    await box.files.put(item.as_change(os.path.normpath(f"{dest}/{item.path}")) for item in changes)


async def remove(box: Box, *paths: str) -> None:
    await box.files.put(FileChange(path, "deleted") for path in paths)


async def make_open_folders(box: Box, *paths: str) -> None:
    """That every user may write to."""
    await box.files.restore([FileChange(path, "added", "folder", 0o777) for path in paths])
