"""What was done to an attempt's sandbox, as it is stored: the agent's changes, and the body's before each turn."""

import os
import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec

from fairtrial.core.deltas import Revision, delta_between, revision
from fairtrial.core.diffs import Diff, FileChange, Filling, LeftOut, Unseen
from fairtrial.core.packed import must_be_withheld
from fairtrial.core.remains import Gap, Remains
from fairtrial.core.secrets import longest, mask, mask_bytes
from fairtrial.core.text import OUTPUT_LIMIT, clip

CHANGES_FILE = "changes.msgpack"


class Step(NamedTuple):
    by_agent: bool
    diff: Diff
    remains: Remains | None = None


class _StoredChange(msgspec.Struct, omit_defaults=True):
    path: bytes
    """Apart from the rest, since a file's name need not be valid text."""
    change: FileChange
    delta: bytes | None = None
    """In place of the content, against the last content that is stored for this path."""


class _StoredFolder(msgspec.Struct):
    folder: bytes
    filling: Filling
    paths: bytes
    """Compressed, with a NUL between them."""
    on_agents_word: bool
    remains: bool
    text: bytes = b""
    """Compressed."""


class _StoredStep(msgspec.Struct, omit_defaults=True):
    changes: list[_StoredChange] = []
    left_out: list[_StoredFolder] = []
    unseen: list[tuple[bytes, str]] = []
    by_agent: bool = True
    remains: Remains | None = None


def encode_steps(steps: Iterable[Step], had_secret: bool = False) -> bytes:
    contents = _Contents(had_secret)
    stored = []
    for by_agent, diff, remains in steps:
        stored.append(
            _StoredStep(
                changes=list(map(contents.stored, diff.recorded)),
                left_out=[_stored_folder(each, with_paths=by_agent) for each in diff.left_out],
                unseen=[(_stored_path(each.path), each.why) for each in diff.unseen],
                by_agent=by_agent,
                remains=remains and _without_secrets(remains, had_secret),
            )
        )
    return msgspec.msgpack.encode(stored)


def decode_steps(data: bytes) -> list[Step]:
    newest: dict[bytes, FileChange] = {}
    steps = []
    for step in msgspec.msgpack.decode(data, type=list[_StoredStep | list[_StoredChange]]):
        if isinstance(step, list):
            # Earlier releases stored only the changes of each turn.
            step = _StoredStep(changes=step)
        changes = []
        for stored in step.changes:
            change = stored.change
            change.path = os.fsdecode(stored.path)
            if stored.delta is not None:
                if stored.path not in newest:
                    raise EOFError("a delta has nothing to start from")
                change = revision(change, newest[stored.path], stored.delta)
            if stored.delta is not None or change.content is not None:
                newest[stored.path] = change
            changes.append(change)
        unseen = [Unseen(os.fsdecode(path), why) for path, why in step.unseen]
        steps.append(Step(step.by_agent, Diff(changes, list(map(_loaded_folder, step.left_out)), unseen), step.remains))
    return steps


class _Last(NamedTuple):
    change: FileChange
    content: bytes
    was_masked: bool


class _Contents:
    """Masks each content whole. A delta hides a secret from the mask, and not from a reader."""

    def __init__(self, had_secret: bool) -> None:
        self._had_secret = had_secret
        self._last: dict[bytes, _Last] = {}

    def stored(self, change: FileChange) -> _StoredChange:
        path = _stored_path(change.path)
        kept = FileChange("", change.status, change.kind, change.mode, patch=clip(change.patch, OUTPUT_LIMIT))
        if (content := change.content) is None:
            kept.is_withheld = change.is_withheld
            return _StoredChange(path, kept)
        if must_be_withheld(content, self._had_secret):
            kept.is_withheld = True
            return _StoredChange(path, kept)
        masked, last = mask_bytes(content), self._last.get(path)
        was_masked = masked != content
        self._last[path] = _Last(change, masked, was_masked)
        if last is None or not isinstance(change, Revision):
            kept.content = masked
            return _StoredChange(path, kept)
        if change.earlier is last.change and not was_masked and not last.was_masked:
            return _StoredChange(path, kept, change.delta)
        return _StoredChange(path, kept, delta_between(last.content, masked))


def _without_secrets(remains: Remains, had_secret: bool) -> Remains:
    """A masked file would be of no use to a replay, so it is left out."""
    if not longest():
        return remains
    items, gaps = [], list(remains.gaps)
    for item in remains.items:
        content = item.content or b""
        has_secret = any(mask_bytes(part) != part for part in (item.path, item.same_as, content))
        if has_secret or must_be_withheld(content, had_secret):
            gaps.append(Gap(item.path))
        else:
            items.append(item)
    gaps = [Gap(mask_bytes(gap.path), gap.only_if_named) for gap in gaps]
    return Remains(remains.began, remains.ended, items, gaps, mask(remains.process))


def _stored_path(path: str) -> bytes:
    return mask_bytes(os.fsencode(path))


def _stored_folder(left_out: LeftOut, with_paths: bool) -> _StoredFolder:
    paths: Sequence[str] = left_out.paths if with_paths else ()
    return _StoredFolder(
        folder=_stored_path(left_out.folder),
        filling=left_out.filling,
        paths=zlib.compress(_stored_path("\0".join(paths))),
        on_agents_word=left_out.on_agents_word,
        remains=left_out.remains,
        text=zlib.compress(mask_bytes(left_out.text.encode())) if left_out.text else b"",
    )


def _loaded_folder(stored: _StoredFolder) -> LeftOut:
    paths = os.fsdecode(zlib.decompress(stored.paths))
    return LeftOut(
        folder=os.fsdecode(stored.folder),
        filling=stored.filling,
        paths=paths.split("\0") if paths else [],
        on_agents_word=stored.on_agents_word,
        remains=stored.remains,
        text=zlib.decompress(stored.text).decode(errors="replace") if stored.text else "",
    )
