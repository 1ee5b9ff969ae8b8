"""The arguments of `c.run_tests`, checked."""

import os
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
class Request:
    command: str
    files: dict[str, Source]
    require: tuple[str, ...]
    report: str | None
    timeout: float | None


def checked(command: object, files: object, require: object, report: object, timeout: object) -> Request:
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
    return Request(
        command=line,
        files={} if files is None else _sources(files),
        require=names,
        report=None if report is None else os.fspath(report),
        timeout=None if timeout is None else seconds(timeout),
    )


def _sources(files: object) -> dict[str, Source]:
    if not isinstance(files, Mapping):
        raise UsageError(f'files must be a mapping such as {{"tests": Path("hidden")}}, not {files!r}.')
    sources: dict[str, Source] = {}
    for dest, source in Environment("tests", files=files).files.items():
        if isinstance(source, Git):
            raise UsageError(f"files[{dest!r}] must be text, bytes or a Path.")
        sources[dest] = source.encode() if isinstance(source, str) else source
    return sources


def as_changes(sources: Sequence[tuple[str, Source]]) -> Iterator[FileChange]:
    """It reads the host's files, so it may block."""
    for dest, source in sources:
        if isinstance(source, bytes):
            yield FileChange(dest, "added", "file", 0o755 if source.startswith(b"#!") else 0o644, source)
        else:
            for item in walk(source, follow_links=True):
                yield item.as_change(os.path.normpath(f"{dest}/{item.path}"))
