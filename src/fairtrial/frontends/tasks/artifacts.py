"""Takes a step's artifacts out of its containers: for the record, and for a separate verifier."""

import os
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
from fairtrial.frontends.tasks.shell import SHELL, clear, remove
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
        elif (content := await each.box.files.end_of(path, size)) or not size:
            name = (each.artifact.destination or each.top).strip("/") + path.removeprefix(each.top)
            stage.keep({f"{folder}/{name}": content})
    if left_out:
        stage.observe(f"left out of {folder}", f"{left_out:,} files, which are past the limit of a record")


async def hand_over(found: Sequence[Found], verifier: Box) -> None:
    """Each to the path that it had, with its permissions and its time."""
    sizes = [entry.size for each in found for entry in each.entries.values()]
    if sum(sizes) > MOST_HANDED_OVER or max(sizes, default=0) > FILE_LIMIT:
        raise InfraError("The artifacts are over 1 GiB, or one is over 256 MiB.", cause="verifier")
    async with verifier.as_root():
        # The verifier's image may have one that the agent has deleted.
        await remove(verifier, *(each.top for each in found if not each.entries and each.artifact is not ALWAYS))
        for each in (each for each in found if each.entries):
            if stat.S_ISDIR(each.entries[each.top].mode):
                await clear(verifier, each.top)
            kept = {}
            for path, entry in each.entries.items():
                if change := await _as_change(each, path, entry):
                    await verifier.files.put([change])
                    kept[path] = entry
            await verifier.files.set_facts(dict(reversed(kept.items())))


async def _as_change(found: Found, path: str, entry: Entry) -> FileChange | None:
    if stat.S_ISDIR(entry.mode):
        return FileChange(path, "added", "folder")
    if stat.S_ISREG(entry.mode):
        return FileChange(path, "added", content=await _content(found, path))
    if stat.S_ISLNK(entry.mode) and _is_harmless(found, path, os.fsdecode(target := await _content(found, path))):
        return FileChange(path, "added", "link", content=target)
    return None


async def _content(found: Found, path: str) -> bytes:
    """An artifact that is itself a link stands for what it leads to."""
    box = found.box
    content = (
        await box.read_bytes(path) if path == found.top else (await box.files.contents([path], FILE_LIMIT)).get(path)
    )
    if content is None:
        raise InfraError(f"The artifact {path} could not be read.", cause="verifier")
    return content


def _is_harmless(found: Found, link: str, target: str) -> bool:
    """An answer could be a link to the expected one. A virtual environment links to the system's Python."""
    place = posixpath.normpath(posixpath.join(posixpath.dirname(link), target))
    has_detour = ".." in target.lstrip("./").split("/")
    return not has_detour and f"{place}/".startswith((f"{found.top}/", "/usr/", "/bin/", "/lib/"))
