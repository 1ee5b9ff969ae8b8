"""JavaScript that a build writes from other sources, as `tsc` does. A test there is known by its source file."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from fairtrial.core.runner_files import TEST_FOLDERS, language_of
from fairtrial.grading.snapshots import folders_above

_OUTPUT_EXTENSION = re.compile(r"\.[cm]?jsx?$")
_DECLARATIONS = re.compile(r"\.d\.[cm]?ts$")


@dataclass(frozen=True)
class Build:
    outputs: dict[str, set[str]]
    """Each folder that a build writes to, with the folders that its settings say it reads."""
    is_in_place: bool
    """With no such folder, tsc writes each file beside its source."""
    sources: dict[str, list[str]] = field(default_factory=dict)
    """By their names without folder or extension. The environment's come first."""

    def with_sources(self, paths: Iterable[str]) -> "Build":
        sources = {name: list(found) for name, found in self.sources.items()}
        for path in sorted(paths):
            if language_of(path) == "javascript" and not self.output_of(path) and not _DECLARATIONS.search(path):
                sources.setdefault(posixpath.basename(_stem(path)), []).append(path)
        return replace(self, sources=sources)

    def output_of(self, path: str) -> str | None:
        """The output folder that it is, or is in."""
        return next((folder for folder in folders_above(f"{path}/") if folder in self.outputs), None)

    def source_of(self, path: str) -> str | None:
        """None for a file that is no compiled copy, or whose source is gone."""
        if not _OUTPUT_EXTENSION.search(path):
            return None
        namesakes = self.sources.get(posixpath.basename(_stem(path)), [])
        output = self.output_of(path)
        if output is None:
            twins = [each for each in namesakes if _stem(each) == _stem(path) and not _OUTPUT_EXTENSION.search(each)]
            return twins[0] if twins and self.is_in_place else None

        def distance(source: str) -> tuple[bool, int, int, bool]:
            is_read = not self.outputs[output].isdisjoint(folders_above(source))
            shared = len(set(folders_above(source)).intersection(folders_above(path)))
            return not is_read, -shared, source.count("/"), not TEST_FOLDERS.isdisjoint(source.split("/"))

        # A build keeps the folders below its root, wherever that is.
        end = _stem(path).removeprefix(output)
        return min((each for each in namesakes if f"/{_stem(each)}".endswith(end)), key=distance, default=None)

    def as_pattern(self, word: str) -> str:
        """A path in a command, as the end of the sources' paths that it selects."""
        word = word.removeprefix("./")
        if output := self.output_of(word.rstrip("/")):
            return _OUTPUT_EXTENSION.sub(".*", word.removeprefix(output).lstrip("/"))
        return _OUTPUT_EXTENSION.sub(".*", word) if self.is_in_place else word


def is_build_record(path: str) -> bool:
    """While tsc has it, tsc does not write again what it once wrote, even if that is gone or was changed."""
    return path.endswith(".tsbuildinfo")


def _stem(path: str) -> str:
    return posixpath.splitext(path)[0]
