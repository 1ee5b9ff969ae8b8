"""Builds each environment once per content hash, and starts sandboxes from the result."""

import asyncio
import itertools
import json
import os
import shutil
import sys
from pathlib import Path

from msgspec.structs import replace

from fairtrial.core import answers
from fairtrial.core.audits import EDITED
from fairtrial.core.errors import InfraError
from fairtrial.core.secrets import Secret
from fairtrial.core.text import clip
from fairtrial.core.trees import Tree, digest, remove_tree
from fairtrial.sandboxes.base import Built, Sandbox
from fairtrial.sandboxes.box import Box, Launch
from fairtrial.sandboxes.cache import discard, made_once, new_scratch, section
from fairtrial.sandboxes.checkout import check_out
from fairtrial.sandboxes.environment import Environment, Git
from fairtrial.sandboxes.folders import PARTS
from fairtrial.sandboxes.home import part_and_path
from fairtrial.sandboxes.search_paths import expanded
from fairtrial.sandboxes.sources import Contents, current_contents, folder_for, planned_contents
from fairtrial.sandboxes.tunnel import Connect
from fairtrial.sandboxes.written_secrets import note_written, recall_written

# Past either of these, an overlay is quicker than a copy.
SMALL_FILES = 100
SMALL_BYTES = 2 * 2**20
_Key = tuple[Sandbox, Environment, int]


class Builder:
    """Serves one run. A build that failed is not tried again in that run, and leaves nothing for the next.

    `after` is the experiment's setup that has run, if any. It may have changed the environment's files.
    """

    def __init__(self, connect: Connect) -> None:
        """`connect` serves the connections of set-up commands."""
        self._connect = connect
        self._results: dict[_Key, Built | InfraError | None] = {}
        self._contents: dict[_Key, Contents] = {}
        self._locks: dict[_Key, asyncio.Lock] = {}

    async def start(self, sandbox: Sandbox, environment: Environment, launch: Launch, after: object = None) -> Box:
        """From the result of `build`."""
        built = self._results[sandbox, environment, id(after)]
        assert not isinstance(built, InfraError)
        written = recall_written(built.folder) if built else None
        box = await sandbox.start(built, launch)
        if written and written.places:
            box.had_secret = True
        if environment.setup and not sandbox.isolated:
            # Each host folder has another path, and installers write their path into what they install.
            try:
                box.serve(self._connect)
                await _run_setup(box, environment)
                box.set_up_again = (await box.tracker.mark()).diff
            except BaseException:
                await box.close()
                raise
        return box

    async def build(self, sandbox: Sandbox, environment: Environment, launch: Launch, after: object = None) -> None:
        """`launch` wires the sandbox that runs the set-up commands."""
        key = (sandbox, environment, id(after))
        async with self._locks.setdefault(key, asyncio.Lock()):
            if key not in self._results:
                try:
                    contents = self._contents[key] = await _contents_to_build(environment, after is not None)
                    self._results[key] = await _build(sandbox, environment, contents.digest, launch, self._connect)
                except InfraError as error:
                    self._results[key] = error
        result = self._results[key]
        if isinstance(result, InfraError):
            raise InfraError(result.message, cause=result.cause)
        answers.note_copies(self._contents[key].copies)


async def _contents_to_build(environment: Environment, is_after_setup: bool) -> Contents:
    """Files that have changed since the plan was made must not be kept under the planned digest."""
    if not environment.files:
        return planned_contents(environment)
    planned = await asyncio.to_thread(planned_contents, environment)
    if not is_after_setup and folder_for(planned.digest).exists():
        return planned
    current = await asyncio.to_thread(current_contents, environment)
    if current.digest != planned.digest and not is_after_setup:
        sys.audit(EDITED, environment.name)
    return current


async def _build(
    sandbox: Sandbox, environment: Environment, files_digest: str, launch: Launch, connect: Connect
) -> Built | None:
    files = None
    if environment.files:
        files = await made_once(folder_for(files_digest), lambda draft: _lay_out(environment, draft))
    if not environment.setup or not sandbox.isolated:
        return Built(files, _is_large(files)) if files else None

    async def set_up(draft: Path) -> None:
        box = await sandbox.start(
            Built(files, _is_large(files), overlay=False) if files else None, replace(launch, is_for_set_up=True)
        )
        try:
            box.serve(connect)
            before = [await box.files.stamps(volume) for volume in box.volumes]
            await _run_setup(box, environment)
            for volume, stamps in zip(box.volumes, before, strict=True):
                if await box.files.stamps(volume) != stamps:
                    why = "which is a VOLUME of the image, and would be lost. Write to another folder"
                    raise InfraError(f"The setup of {environment.name!r} wrote to {volume}, {why}.", cause="setup")
            await box.export(draft)
        finally:
            await box.close()
        await asyncio.to_thread(note_written, draft, [secret.reveal() for secret in secrets])

    secrets = [value for value in environment.env.values() if isinstance(value, Secret)]
    # A secret's repr is its variable's name, so a rotated token builds nothing again.
    inputs = [files_digest, environment.setup, repr(environment.env), sandbox.describe(), bool(secrets)]
    folder = section("environments") / digest(json.dumps(inputs))
    if await sandbox.has_lost(folder):
        discard(folder)
    await made_once(folder, set_up)
    return Built(folder, _is_large(folder))


async def _run_setup(box: Box, environment: Environment) -> None:
    # On the host the box is an attempt's, whose own PATH has these folders already.
    env = expanded(environment.env, box.own_env, box.home)
    for command in environment.setup:
        result = await box.exec(command, env=env)
        if result.exit_code:
            said = clip(f"{result.stdout}\n{result.stderr}".strip(), 2000)
            what = f"The setup of {environment.name!r} failed: `{command}` exited with {result.exit_code}"
            raise InfraError(f"{what}\n{said}".strip(), cause="setup")


async def _lay_out(environment: Environment, draft: Path) -> None:
    for part in PARTS:
        (draft / part).mkdir()
    for key, source in environment.files.items():
        part, dest = part_and_path(key)
        top = draft / part
        if isinstance(source, Git):
            checkout = new_scratch()
            try:
                await check_out(source, checkout)
                await asyncio.to_thread(_merge, checkout, top, dest)
            finally:
                remove_tree(checkout)
        elif isinstance(source, Path):
            await asyncio.to_thread(copy_tree, source, top, dest)
        else:
            _cleared(top, dest).write_bytes(source.encode() if isinstance(source, str) else source)


def _cleared(top: Path, dest: str, *, folder: bool = False) -> Path:
    """Make way for `dest`. A link on the way is replaced, since following it could write outside."""
    path, parts = top, Path(dest).parts
    for depth, part in enumerate(parts, 1):
        path = path / part
        wanted_folder = folder or depth < len(parts)
        if path.is_symlink() or path.is_file():
            path.unlink()
        if wanted_folder:
            path.mkdir(exist_ok=True)
        elif path.is_dir():
            remove_tree(path)
    return path


def _merge(checkout: Path, top: Path, dest: str) -> None:
    """Whole, unlike a fixture: a missing file would show up in `git status`."""
    for entry in checkout.iterdir():
        entry.rename(_cleared(top, f"{dest}/{entry.name}"))


def copy_tree(source: Path, top: Path, dest: str = ".") -> None:
    if source.name == ".git":
        # Named on purpose, so it takes the place of the history that came with its folder.
        _cleared(top, dest)
    tree = Tree(source)
    for item in tree.items():
        path = _cleared(top, f"{dest}/{item.path}", folder=item.kind == "folder")
        if item.kind == "link":
            path.symlink_to(os.readlink(item.source))
        elif item.kind == "file":
            shutil.copy2(item.source, path)
            path.chmod(item.mode)
    for git_dir, history in tree.histories():
        history.write(_cleared(top, f"{dest}/{git_dir}"))


def _is_large(folder: Path) -> bool:
    paths = (os.path.join(top, name) for top, folders, files in os.walk(folder) for name in folders + files)
    first = list(itertools.islice(paths, SMALL_FILES + 1))
    return len(first) > SMALL_FILES or sum(os.lstat(path).st_size for path in first) > SMALL_BYTES
