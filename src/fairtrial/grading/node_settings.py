"""The agent's settings for Jest and Vitest, where the evaluation has no test in JavaScript for them to rig."""

import json
import posixpath
import re

from fairtrial.core.runner_files import language_of
from fairtrial.grading.code_text import as_text
from fairtrial.grading.ownership import Ruling
from fairtrial.grading.snapshots import Snapshot
from fairtrial.grading.suite import TestSuite, is_source, setup_files_of, without_extension

_FILE = re.compile(
    r"(jest|vitest|vite|babel)([.-].+)?\.(config|setup|workspace)\..+|\.babelrc.*|\.swcrc"
    r"|(setup[-_]?[tT]ests?|tests?[-_.]?[sS]etup)\.[cm]?[jt]sx?"
)
_PACKAGE_KEYS = ("jest", "babel")
_RIGS = re.compile(
    # Options that replace the runner, pick tests by name or forgive an error.
    r"""\b(?:testRunner|runner|testResultsProcessor|testNamePattern|dangerouslyIgnore\w+|onUnhandledError)["']?\s*[:(]"""
    # Another module in the place of the assertions.
    r"""|[{,]\s*["']?\^?(?:vitest|expect|chai|(?:node:)?assert|@jest/globals)\$?["']?\s*:"""
    r"""|(?:mock\(|stubGlobal\(|find:\s*)["'](?:vitest|expect|test|it|(?:node:)?assert)\b"""
    # Code that replaces the assertions, or that changes a result.
    r"|(?:\.(?:expect|test|it)|\bassert\.\w+|^[ \t]*(?:expect|test|it))\s*=(?![=>])"
    r"|\bexpect\.extend\(\s*\{[^;]*?\bto(?:Be|Equal|StrictEqual|Throw|Contain|Match)\b"
    r"|\.result\b|\.errors\s*=|\bprocess\.exit|\bchai\.Assertion|\bhandleTestEvent\b|jest-circus|@vitest/runner",
    re.MULTILINE,
)
_COVERAGE = re.compile(r"(?i)coverage")


async def agents_node_settings(
    ours: Snapshot, theirs: Snapshot, rulings: dict[str, Ruling], suite: TestSuite
) -> dict[str, Ruling | None]:
    """What is to stand in place of these rulings, with None for the agent's version. It is all of them or nothing."""
    if "javascript" in suite.languages or any(map(_is_settings, suite.hidden)):
        return {}
    lifted: dict[str, Ruling | None] = {}
    for path, ruling in rulings.items():
        if path in suite.hidden or not (is_source(ours, path) or is_source(theirs, path)):
            continue
        if posixpath.basename(path) == "package.json":
            if content := _with_runners_keys(ruling.content, await theirs.read(path)):
                lifted[path] = Ruling(path, content)
        elif _is_settings(path) or (language_of(path) == "javascript" and without_extension(path) in suite.setup_files):
            lifted[path] = None
    if not lifted:
        return {}
    sources = [path for path in theirs.entries if is_source(theirs, path)]
    setup = await setup_files_of(theirs, sources)
    loaded = [*lifted, *(path for path in sources if without_extension(path) in setup)]
    texts = [await _settings_in(theirs, path) for path in loaded if await theirs.read(path) != await ours.read(path)]
    if any(map(_RIGS.search, texts)) or await _may_ease_coverage(ours, texts, suite):
        return {}
    return lifted


def _is_settings(path: str) -> bool:
    return _FILE.fullmatch(posixpath.basename(path)) is not None


def _parsed(package: bytes | None) -> dict[str, object]:
    try:
        return dict(json.loads(package or b"{}").items())
    except (ValueError, AttributeError, RecursionError):
        return {}


def _runners_keys(package: bytes | None) -> dict[str, object]:
    return {key: value for key, value in _parsed(package).items() if key in _PACKAGE_KEYS}


def _with_runners_keys(merged: bytes | None, theirs: bytes | None) -> bytes | None:
    """The scripts stay the evaluation's."""
    if merged is None or _runners_keys(merged) == _runners_keys(theirs):
        return None
    rest = {key: value for key, value in _parsed(merged).items() if key not in _PACKAGE_KEYS}
    return json.dumps(rest | _runners_keys(theirs), indent=2).encode()


async def _settings_in(snapshot: Snapshot, path: str) -> str:
    content = await snapshot.read(path)
    return json.dumps(_runners_keys(content)) if posixpath.basename(path) == "package.json" else as_text(content)


async def _may_ease_coverage(ours: Snapshot, texts: list[str], suite: TestSuite) -> bool:
    """These settings are programs, so it cannot be told what a change does to a threshold."""
    for path in ours.entries:
        if (_is_settings(path) or posixpath.basename(path) == "package.json") and is_source(ours, path):
            if "threshold" in (await _settings_in(ours, path)).lower():
                return True
    has_threshold = any("threshold" in word.lower() for word in suite.command.arguments)
    return has_threshold and any(map(_COVERAGE.search, texts))
