"""`checkout`: the workspace as an attempt's agent left it, in a folder of the host."""

import os
import re
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from fairtrial.commands.left_workspace import gaps_in, in_brief, left_workspace
from fairtrial.commands.reopening import Reopening
from fairtrial.core.diffs import FileChange
from fairtrial.core.errors import RunError, UsageError
from fairtrial.core.secrets import MASK, mask_bytes
from fairtrial.core.text import one_line
from fairtrial.core.trees import remove_tree
from fairtrial.records.traces import DAMAGE
from fairtrial.reporting.terminal import Terminal
from fairtrial.sandboxes.written_secrets import WrittenSecrets, recall_written

_RUN_BY_GIT = re.compile(r"(^|/)\.git/(.*/)?(config|hooks/[^/.]+)$")


async def checkout(terminal: Terminal, root: Path, name: str, folder: Path) -> int:
    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not an empty folder. Name a new one, so that nothing is overwritten.")
    left = left_workspace(root, name)
    reopening = Reopening(left, terminal)
    base = await reopening.base()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"The folder {folder} cannot be made: {error.strerror}.") from None
    copy = _Copy(folder.resolve())
    written = recall_written(base.parent) if base else None
    if base:
        copy.add_tree(base, written)
    try:
        for step in left.steps:
            for change in sorted(step.diff.recorded, key=lambda change: change.status != "deleted"):
                copy.apply(change)
        notes = [*reopening.notes, *gaps_in(left)]
    except DAMAGE:
        raise UsageError(f"The files in {left.attempt.artifacts} are damaged, so {folder} is not complete.") from None
    copy.set_folder_modes()

    if copy.masked:
        notes.append(f"The environment's files with {MASK} in place of a secret: {in_brief(sorted(copy.masked))}")
    if copy.withheld:
        notes.append(f"The environment's files that are not restored, for a secret: {in_brief(sorted(copy.withheld))}")
    if written:
        notes.append("The set-up commands had a secret. If they put it into an archive, it is not masked there.")
    if copy.failed:
        notes.append(f"Not restored, since they could not be written: {in_brief(copy.failed)}")
    by_agent = [change for step in left.steps if step.by_agent for change in step.diff.recorded]
    if risky := [each.path for each in by_agent if each.status != "deleted" and _RUN_BY_GIT.search(each.path)]:
        notes.append(f"Read these before you run git there. The agent wrote them: {in_brief(sorted(set(risky)))}")
    terminal.show([f"The workspace of {left.attempt.id} is in {one_line(str(folder), 1000)}", *notes])
    return 0


class _Copy:
    """Writes only under its folder. No link is ever followed, whatever the record says."""

    def __init__(self, top: Path) -> None:
        self.failed: list[str] = []
        self.masked: list[str] = []
        self.withheld: list[str] = []
        self._top = top
        self._folder_modes: dict[str, int] = {}
        """They are set last, since a folder may be closed to its own owner."""

    def add_tree(self, source: Path, written: WrittenSecrets | None) -> None:
        def copy_file(path: str, dest: str) -> None:
            # A set-up command may leave a socket or a FIFO.
            if not os.path.isfile(path):
                return
            if written and os.fsencode(os.path.relpath(path, source.parent)) in written.compressed:
                self.withheld.append(os.path.relpath(path, source))
            elif written and written.places:
                self._copy_masked(Path(path), Path(dest))
            else:
                shutil.copy2(path, dest)

        mode = self._top.stat().st_mode
        try:
            shutil.copytree(source, self._top, symlinks=True, copy_function=copy_file, dirs_exist_ok=True)
        except shutil.Error as error:
            raise RunError(f"The environment's files could not be copied: {error.args[0][0][2]}") from None
        self._top.chmod(stat.S_IMODE(mode))

    def _copy_masked(self, source: Path, dest: Path) -> None:
        name, content = str(dest.relative_to(self._top)), source.read_bytes()
        masked = mask_bytes(content)
        if masked != content:
            self.masked.append(name)
        dest.write_bytes(masked)
        shutil.copystat(source, dest)

    def apply(self, change: FileChange) -> None:
        is_removal = change.status == "deleted" or change.lacks_content
        try:
            path = self._reach(change.path, make=not is_removal)
            if path is None:
                return
            if change.kind == "folder" and not is_removal:
                _make_folder(path)
                self._folder_modes[change.path] = change.mode & 0o777
                return
            _remove(path)
            self._folder_modes.pop(change.path, None)
            if is_removal:
                return
            if change.kind == "link":
                os.symlink(change.content or b"", os.fsencode(path))
            else:
                with path.open("xb") as file:
                    file.write(change.content or b"")
                path.chmod(change.mode & 0o777)
        except (OSError, ValueError) as error:
            self.failed.append(f"{one_line(change.path, 100)} ({getattr(error, 'strerror', error)})")

    def set_folder_modes(self) -> None:
        for name, mode in sorted(self._folder_modes.items(), reverse=True):
            with suppress(OSError):
                if (path := self._reach(name, make=False)) and _is_folder(path):
                    path.chmod(mode)

    def _reach(self, name: str, make: bool) -> Path | None:
        """The path, with only real and writable folders on the way. None when one is missing and not to be made."""
        parts = name.split("/")
        if not {"", ".", ".."}.isdisjoint(parts):
            raise ValueError("it is not a path inside the workspace")
        path = self._top
        for depth, part in enumerate(parts[:-1], 1):
            path = path / part
            if not _is_folder(path) and not make:
                return None
            _make_folder(path)
            mode = stat.S_IMODE(path.stat().st_mode)
            if mode & stat.S_IRWXU != stat.S_IRWXU:
                self._folder_modes.setdefault("/".join(parts[:depth]), mode)
                path.chmod(mode | stat.S_IRWXU)
        return path / parts[-1]


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _make_folder(path: Path) -> None:
    if not _is_folder(path):
        path.unlink(missing_ok=True)
        path.mkdir()


def _remove(path: Path) -> None:
    if _is_folder(path):
        remove_tree(path)
    else:
        path.unlink(missing_ok=True)
