"""Where a JavaScript project's build writes, as its settings and its scripts say."""

import posixpath
import re
from collections.abc import Collection

from fairtrial.grading.command_line import CommandLine
from fairtrial.grading.compiled import Build
from fairtrial.grading.snapshots import Snapshot

_SETTINGS = re.compile(r"(^|/)(tsconfig[^/]*|package)\.json$")
_OUTPUT_SETTING = re.compile(r'(?m)^(?![ \t]*/[/*]).*"outDir"\s*:\s*"(?:\$\{configDir\}/)?([^"]+)"')
_INPUT_SETTING = re.compile(r'(?m)^(?![ \t]*/[/*]).*?"(?:rootDir|include)"\s*:\s*(\[[^\]]*\]|"[^"]+")')
_EXTENDS = re.compile(r'"extends"\s*:\s*(\[[^\]]*\]|"[^"]+")')
_OUTPUT_OPTION = re.compile(r"(?:--out-?[dD]ir[ =]|\b(?:babel|swc) [^&;\"]*-d )([\w./-]+)")
_EMITS = re.compile(r'\btsc(?![\w-]|[^&;"]*--noEmit)')


async def build_of(ours: Snapshot, sources: Collection[str], command: CommandLine, line: str) -> Build:
    """As the environment has it, so that the agent cannot have a test of ours taken for build output."""
    paths = [path for path in sources if _SETTINGS.search(path)]
    await ours.load(paths)
    folders = {posixpath.dirname(path) for path in paths}
    paths += await _extended(ours, paths, sources)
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
    for folder in folders:
        outputs.setdefault(_within(folder, "dist"), set())
    return Build(outputs, is_in_place).with_sources(sources)


async def _extended(ours: Snapshot, paths: list[str], sources: Collection[str]) -> list[str]:
    """The project's other files that these take their settings from."""
    known, waiting = set(paths), list(paths)
    while waiting:
        path = waiting.pop()
        text = (await ours.read(path) or b"").decode(errors="replace")
        for name in re.findall(r'"(\.[^"]*)"', " ".join(_EXTENDS.findall(text))):
            base = _within(posixpath.dirname(path), name.removesuffix(".json") + ".json")
            if base in sources and base not in known:
                known.add(base)
                waiting.append(base)
    return sorted(known.difference(paths))


def _within(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))
