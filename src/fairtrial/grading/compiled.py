"""JavaScript that a build writes from other sources, as `tsc` does. A test there is known by its source file."""

import posixpath
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from fairtrial.core.runner_files import TEST_FOLDERS, language_of
from fairtrial.grading.command_line import CommandLine
from fairtrial.grading.snapshots import Snapshot, folders_above

_SETTINGS = re.compile(r"(^|/)(tsconfig[^/]*|package)\.json$")
_OUTPUT_SETTING = re.compile(r'(?m)^(?![ \t]*/[/*]).*"outDir"\s*:\s*"(?:\$\{configDir\}/)?([^"]+)"')
_INPUT_SETTING = re.compile(r'(?m)^(?![ \t]*/[/*]).*?"(?:rootDir|include)"\s*:\s*(\[[^\]]*\]|"[^"]+")')
_OUTPUT_OPTION = re.compile(r"(?:--out-?[dD]ir[ =]|\b(?:babel|swc) [^&;\"]*-d )([\w./-]+)")
_EMITS = re.compile(r'\btsc(?![\w-]|[^&;"]*--noEmit)')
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


async def build_of(ours: Snapshot, sources: Collection[str], command: CommandLine, line: str) -> Build:
    """As the environment has it, so that the agent cannot have a test of ours taken for build output."""
    paths = [path for path in sources if _SETTINGS.search(path)]
    await ours.load(paths)
    outputs: dict[str, set[str]] = {}
    scripts = [(folder, line) for folder in command.folders]
    may_emit = False
    for path in paths:
        folder, text = posixpath.dirname(path), (await ours.read(path) or b"").decode(errors="replace")
        if path.endswith("package.json"):
            scripts.append((folder, text))
            continue
        may_emit |= not re.search(r'"noEmit"\s*:\s*true', text)
        inputs = re.findall(r'"([^"*]*)[^"]*"', " ".join(_INPUT_SETTING.findall(text)))
        for name in _OUTPUT_SETTING.findall(text):
            outputs.setdefault(_within(folder, name), set()).update(_within(folder, each) for each in inputs)
    for folder, text in scripts:
        for name in _OUTPUT_OPTION.findall(text):
            outputs.setdefault(_within(folder, name), set())
    outputs.pop(".", None)
    runs_tsc = "tsc" in command.programs or any(_EMITS.search(text) for _, text in scripts)
    is_in_place = may_emit and runs_tsc and not outputs
    # Bundlers write here unless they are told otherwise.
    for path in paths:
        outputs.setdefault(_within(posixpath.dirname(path), "dist"), set())
    return Build(outputs, is_in_place).with_sources(sources)


def is_build_record(path: str) -> bool:
    """While tsc has it, tsc does not write again what it once wrote, even if that is gone or was changed."""
    return path.endswith(".tsbuildinfo")


def _stem(path: str) -> str:
    return posixpath.splitext(path)[0]


def _within(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))
