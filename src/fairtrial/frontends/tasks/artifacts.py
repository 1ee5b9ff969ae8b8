"""Takes a step's artifacts out of its containers: for the record, and for a separate verifier."""

import posixpath
import stat
import time
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from fairtrial.core.diffs import FileChange
from fairtrial.core.errors import InfraError
from fairtrial.frontends.stage import Stage
from fairtrial.frontends.tasks.fields import Artifact, Collect
from fairtrial.frontends.tasks.shell import SHELL, make_open_folders, remove
from fairtrial.sandboxes.box import Box
from fairtrial.sandboxes.channel import FILE_LIMIT
from fairtrial.sandboxes.files import Entry

ALWAYS = Artifact("/logs/artifacts")
MOST_HANDED_OVER = 2**30
MOST_KEPT_BYTES, MOST_KEPT_FILES = 32 * 2**20, 2000
"""Of one step, smallest files first."""


class Found(NamedTuple):
    artifact: Artifact
    box: Box
    top: str
    entries: dict[str, Entry]
    """By whole path."""


def box_of(main: Box, service: str | None) -> Box:
    return main.sidecars.get(service or "", main)


async def run_hooks(stage: Stage, main: Box, hooks: Sequence[Collect]) -> None:
    """One that fails may well do so because of what the agent did, so the tests decide."""
    for hook in hooks:
        box, began = box_of(main, hook.service), time.monotonic()
        async with box.as_user(None if hook.user is None else str(hook.user)):
            result = await box.exec([*SHELL, hook.command], timeout=hook.timeout_sec, by_body=True)
        result.command = hook.command
        stage.trace_command(result, began)


async def find(main: Box, artifact: Artifact) -> Found:
    box = box_of(main, artifact.service)
    top = posixpath.normpath(posixpath.join(box.workspace, artifact.source))
    entries = {}
    if entry := await box.files.entry(top):
        inside = await box.files.listing(top) if stat.S_ISDIR(entry.mode) else {}
        kept = {f"{top}/{path}": each for path, each in inside.items() if not _is_excluded(path, artifact.exclude)}
        entries = {top: entry} | dict(sorted(kept.items()))
    return Found(artifact, box, top, entries)


def _is_excluded(path: str, patterns: Sequence[str]) -> bool:
    """As for tar, a pattern may match any run of names."""
    names = path.split("/")
    parts = ("/".join(names[start:end]) for end in range(1, len(names) + 1) for start in range(end))
    return any(fnmatchcase(part, each.removeprefix("./").rstrip("/")) for part in parts for each in patterns)


async def keep(stage: Stage, found: Sequence[Found], folder: str) -> None:
    files = [
        (entry.size, path, each) for each in found for path, entry in each.entries.items() if stat.S_ISREG(entry.mode)
    ]
    room, left_out = MOST_KEPT_BYTES, 0
    for position, (size, path, each) in enumerate(sorted(files, key=lambda file: file[0])):
        room -= size
        if room < 0 or position >= MOST_KEPT_FILES:
            left_out += 1
        elif (content := (await each.box.files.contents([path], size + 1)).get(path)) is not None:
            name = (each.artifact.destination or each.top).strip("/") + path.removeprefix(each.top)
            stage.keep({f"{folder}/{name}": content})
    if left_out:
        stage.observe(f"left out of {folder}", f"{left_out:,} files, which are past the limit of a record")


async def hand_over(found: Sequence[Found], verifier: Box) -> None:
    """Each to the path that it had. Links and special files stay behind, so none can point at the tests."""
    sizes = [entry.size for each in found for entry in each.entries.values()]
    if sum(sizes) > MOST_HANDED_OVER or max(sizes, default=0) > FILE_LIMIT:
        raise InfraError("The artifacts are over 1 GiB, or one is over 256 MiB.", cause="verifier")
    async with verifier.as_root():
        for each in (each for each in found if each.entries):
            if stat.S_ISDIR(each.entries[each.top].mode):
                await remove(verifier, *(f"{each.top}/{name}" for name in await verifier.files.listing(each.top)))
            await make_open_folders(verifier, *(path for path, at in each.entries.items() if stat.S_ISDIR(at.mode)))
            for path, entry in each.entries.items():
                if stat.S_ISREG(entry.mode):
                    content = (await each.box.files.contents([path], FILE_LIMIT)).get(path, b"")
                    await verifier.files.put([FileChange(path, "added", "file", entry.mode & 0o777 | 0o444, content)])
