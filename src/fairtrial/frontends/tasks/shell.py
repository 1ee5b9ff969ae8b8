"""How a task's commands are run and its folders are put in place."""

import os
import stat
from collections.abc import Iterable, Mapping

from fairtrial.core.diffs import FileChange
from fairtrial.core.trees import Item
from fairtrial.sandboxes.box import Box

# Tasks are written for bash, and an image such as busybox has only sh.
BASH = '"$(command -v bash || echo /bin/sh)"'
SHELL = ["/bin/sh", "-c", f'exec {BASH} -c "$0"']
"""One more word is the line to run."""
LOGS = ("/logs/agent", "/logs/verifier", "/logs/artifacts")
Stamps = Mapping[str, bytes]


async def put_folder(box: Box, items: Iterable[Item], dest: str, script: str = "") -> None:
    """`script` is made executable."""
    await box.files.put_items((item._replace(mode=0o755) if item.path == script else item for item in items), dest)


async def remove(box: Box, *paths: str) -> None:
    await box.files.put(FileChange(path, "deleted") for path in paths)


async def make_open_folders(box: Box, *paths: str) -> None:
    """That every user may write to."""
    await box.files.restore([FileChange(path, "added", "folder", 0o777) for path in paths])


async def clear(box: Box, folder: str, but: Stamps | None = None) -> None:
    """It stays a folder, since it may be a mount. One that was made a link or a file is made anew."""
    way = await box.files.way_to(folder)
    entry = await box.files.entry(folder)
    if not entry or not stat.S_ISDIR(entry.mode) or way[-1] != os.fsencode(folder):
        await remove(box, folder)
    stamps = await box.files.stamps(folder)
    gone = {path for path, stamp in stamps.items() if (but or {}).get(path) != stamp}
    await remove(box, *(f"{folder}/{path}" for path in gone if os.path.dirname(path) not in gone))
