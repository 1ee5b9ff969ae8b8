"""The tests that the evaluation has, and the files that they rest on."""

import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass

from fairtrial.grading import runner_files
from fairtrial.grading.command_line import CommandLine, follow
from fairtrial.grading.packages import is_installed
from fairtrial.grading.runner_files import count_tests, has_test_name, language_of, may_be_test
from fairtrial.grading.snapshots import HOME, Snapshot, folders_above

_SETUP_OPTION = re.compile(
    r"""(?:setupFiles(?:AfterEnv)?|global(?:Setup|Teardown)|test(?:Environment|Runner)|snapshotSerializers)["']?"""
    r"""\s*:\s*(\[[^\]]*\]|["'`][^"'`]+["'`])"""
)


@dataclass
class Suite:
    command: CommandLine
    files: dict[str, int]
    """Each test file, and about how many tests it has."""
    hidden: set[str]
    """All that `files` lays on top."""
    folders: set[str]
    """Those that hold nothing but tests and what they use."""
    languages: set[str]
    """In another language, the agent's tests are what is run."""
    setup_files: set[str]

    def holds(self, path: str) -> bool:
        return path in self.files or path in self.hidden or not self.folders.isdisjoint(folders_above(path))

    def selected(self) -> list[str]:
        """The test files that the command names, or else all."""
        named = self.command.paths - self.command.folders
        files = [path for path in self.files if not named.isdisjoint(folders_above(f"{path}/"))]
        return files or list(self.files)


async def suite_of(ours: Snapshot, line: str, hidden: Collection[str]) -> Suite:
    """`ours` is the untouched environment, with the hidden files in it."""
    command = await follow(line, ours.read)
    sources = [path for path in ours.entries if _is_source(ours, path)]
    candidates = [path for path in sources if has_test_name(path) or may_be_test(path) or path in hidden]
    candidates += [path for path in sources if path.endswith(".rs")]
    await ours.load(candidates)
    files, languages = {}, set()
    for path in candidates:
        content = await ours.read(path) or b""
        count = count_tests(path, content)
        if count:
            languages.add(language_of(path))
        if _is_test(path, content, count, path in hidden):
            languages.add(language_of(path))
            files[path] = count
    return Suite(
        command=command,
        files=files,
        hidden=set(hidden),
        folders=_test_folders(files),
        languages=languages,
        setup_files=await _setup_files(ours, sources),
    )


def _is_source(ours: Snapshot, path: str) -> bool:
    if path.startswith((HOME, ".git/")) or not ours.is_file(path):
        return False
    return not is_installed(path) and not ours.is_cache(path) and ours.venvs.isdisjoint(folders_above(path))


def _is_test(path: str, content: bytes, count: int, is_hidden: bool) -> bool:
    if not has_test_name(path):
        return count > 0 and (is_hidden or may_be_test(path))
    # `ab_test.py` may be the code under test.
    return is_hidden or not path.endswith(".py") or bool(count or re.search(rb"unittest|pytest|Test", content))


def _test_folders(files: Collection[str]) -> set[str]:
    """A name is not enough: `django/test` is a library."""
    folders = set()
    for path in files:
        for folder in folders_above(path):
            if posixpath.basename(folder) in runner_files.TEST_FOLDERS:
                folders.add(folder)
        if path.endswith(".go"):
            folders.add(posixpath.join(posixpath.dirname(path), "testdata"))
    return folders


async def _setup_files(ours: Snapshot, sources: list[str]) -> set[str]:
    """What the settings of Jest and Vitest name, each without its extension."""
    found = set()
    for path in sources:
        if re.search(r"(^|/)((jest|vite)[^/]*config[^/]*|package\.json)$", path):
            text = (await ours.read(path) or b"").decode(errors="replace")
            for value in _SETUP_OPTION.findall(text):
                for name in re.findall(r"""["'`](?:<rootDir>/)?([^"'`,]+)["'`]""", value):
                    found.add(without_extension(posixpath.normpath(posixpath.join(posixpath.dirname(path), name))))
    return found


def without_extension(path: str) -> str:
    return re.sub(r"\.[cm]?[jt]sx?$", "", path)
