"""The arguments of `c.run_tests`, checked."""

import os
import posixpath
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fairtrial.core.diffs import FileChange
from fairtrial.core.durations import seconds
from fairtrial.core.errors import UsageError
from fairtrial.core.trees import walk
from fairtrial.sandboxes.environment import Environment, Git, strings

Source = bytes | Path


@dataclass(frozen=True)
class TestRequest:
    command: str
    files: dict[str, Source]
    require: tuple[str, ...]
    report: str | None
    timeout: float | None
    editable: tuple[str, ...]


def checked(
    command: object, files: object, require: object, report: object, timeout: object, editable: object
) -> TestRequest:
    """A relative Path starts at the calling file's folder."""
    line = command if isinstance(command, str) else shlex.join(strings("command", command))
    if not line.strip() or "\0" in line:
        raise UsageError(f"command must be a shell line that runs tests, not {command!r}.")
    if report is not None and not (isinstance(report, str | os.PathLike) and os.fspath(report)):
        raise UsageError(f"report must be the path of a JUnit file in the sandbox, not {report!r}.")
    if isinstance(require, set | frozenset):
        require = sorted(require, key=str)
    names = () if require is None else strings("require", require)
    if not all(name.strip() for name in names):
        raise UsageError("require has a blank name.")
    sources = {} if files is None else _sources(files)
    return TestRequest(
        command=line,
        files=sources,
        require=names,
        report=None if report is None else os.fspath(report),
        timeout=None if timeout is None else seconds(timeout),
        editable=() if editable is None else _editable(editable, sources),
    )


def _editable(value: object, files: dict[str, Source]) -> tuple[str, ...]:
    paths = tuple(map(posixpath.normpath, strings("editable", value)))
    for path in paths:
        if path.partition("/")[0] in ("", ".", "..") or "*" in path:
            raise UsageError(f"editable has {path!r}. Give the path of a file or a folder inside the workspace.")
        if path in files:
            raise UsageError(f"{path!r} is in both files and editable.")
    return paths


def _sources(files: object) -> dict[str, Source]:
    if not isinstance(files, Mapping):
        raise UsageError(f'files must be a mapping such as {{"tests": Path("hidden")}}, not {files!r}.')
    sources: dict[str, Source] = {}
    environment = Environment("tests", files=files)
    for dest, source in environment.files.items():
        if isinstance(source, str) and _is_a_path(source, Path(environment.place.file).parent):
            raise UsageError(
                f"files[{dest!r}] is the text {source!r}. For what is at that path, write Path({source!r})."
            )
        if isinstance(source, Git):
            raise UsageError(f"files[{dest!r}] must be text, bytes or a Path.")
        sources[dest] = source.encode() if isinstance(source, str) else source
    return sources


def _is_a_path(text: str, folder: Path) -> bool:
    return "\n" not in text and bool(text.strip("./")) and os.path.exists(folder / text)


def as_changes(sources: Sequence[tuple[str, Source]]) -> Iterator[FileChange]:
    """It reads the host's files, so it may block."""
    for dest, source in sources:
        if isinstance(source, bytes):
            yield FileChange(dest, "added", "file", 0o755 if source.startswith(b"#!") else 0o644, source)
        else:
            for item in walk(source, follow_links=True):
                yield item.as_change(os.path.normpath(f"{dest}/{item.path}"))
