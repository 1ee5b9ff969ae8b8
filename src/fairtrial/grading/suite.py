"""The tests that the evaluation has, and the files that they rest on."""

import posixpath
import re
import sys
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from fairtrial.core import runner_files
from fairtrial.core.runner_files import count_tests, has_test_name, language_of, may_be_test
from fairtrial.grading.build_settings import build_of
from fairtrial.grading.command_line import PACKAGE_MANAGERS, CommandLine, follow
from fairtrial.grading.compiled import Build
from fairtrial.grading.imports import project_modules
from fairtrial.grading.packages import is_installed
from fairtrial.grading.request import TestRequest
from fairtrial.grading.snapshots import HOME, Snapshot, folders_above
from fairtrial.grading.task import Task, names

_SETUP_OPTION = re.compile(
    r"""(?:setupFiles(?:AfterEnv)?|global(?:Setup|Teardown)|test(?:Environment|Runner)|snapshotSerializers)["']?"""
    r"""\s*:\s*(\[[^\]]*\]|["'`][^"'`]+["'`])"""
)

_RUNNER_WORDS = {"run", "exec", "discover", "pytest", "unittest", "vitest", "jest"}


@dataclass
class TestSuite:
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
    texts: dict[str, str]
    """Of the test files, and of the code in `files`."""
    ignoring: str
    """The Rust sources that have an ignored test."""
    overlaid: set[str]
    """The files in `hidden` of which the agent has a version too."""
    present: Collection[str]
    """All paths of the environment."""
    editable: set[str]
    admitted: set[str]
    """The agent's tests and what they use, in a second run."""
    task: Task
    modules: set[str]
    """The project's top-level Python modules, with the agent's new ones."""
    made: set[str]
    """The paths that the agent added."""
    build: Build
    """It knows the environment's sources, and none of the agent's."""

    @property
    def has_hidden_tests(self) -> bool:
        return not self.hidden.isdisjoint(self.files)

    def holds(self, path: str) -> bool:
        if path in self.hidden:
            return True
        return not self.is_editable(path) and (path in self.files or not self.folders.isdisjoint(folders_above(path)))

    def is_editable(self, path: str) -> bool:
        return path in self.admitted or not self.editable.isdisjoint(folders_above(f"{path}/"))

    def is_handed_over(self, path: str) -> bool:
        """The agent's tests in it are wanted: it is editable, or the command names it and the environment lacks it."""
        return self.is_editable(path) or not self.awaited.isdisjoint(folders_above(f"{path}/"))

    def is_work(self, name: str) -> bool:
        """Whether a module or a path is the agent's to work on."""
        if name in self.modules or name in self.made:
            return True
        is_library = any(f"-packages/{name}/" in path for path in self.present)
        return name not in sys.stdlib_module_names and name != "pytest" and self.task.mentions(name) and not is_library

    @cached_property
    def awaited(self) -> set[str]:
        """The paths in the command that the environment lacks. Most bare words are none, as in `npm test`."""
        command = self.command
        paths = {word for word in command.paths - command.folders if word == "tests" or re.search(r"[./]", word)}
        paths.update(f"{module.replace('.', '/')}.py" for module in command.modules)
        if not self.has_hidden_tests:
            paths |= command.entered
        return {each for path in paths if path != "." and path not in self.present for each in self._made_from(path)}

    def _made_from(self, path: str) -> list[str]:
        """What the agent must write for a path to exist. That is nothing if the environment's sources build to it."""
        build = self.build
        if build.source_of(path):
            return []
        output = build.output_of(path)
        if output is None and not build.is_in_place:
            return [path]
        if source := build.with_sources(self.made).source_of(path):
            return [source] if has_test_name(path) else [source, path]
        if output is None or language_of(path):
            return [path]
        end = path.removeprefix(output)
        if not end or any(f"/{folder}".endswith(end) for file in self.files for folder in folders_above(file)):
            return []
        return [each for each in self.made if f"/{each}".endswith(end) and not build.output_of(each)] or [path]

    @cached_property
    def awaits_tests(self) -> bool:
        """Beside any of the evaluation's, the command is to run tests of the agent's."""
        for path in self.editable | (self.awaited & self.made):
            if has_test_name(path) or posixpath.basename(path) in runner_files.TEST_FOLDERS:
                return True
        return False

    def awaits_test(self, name: str) -> bool:
        """Whether a test of this name, which the evaluation lacks, is the agent's to write."""
        title = title_of(name)
        if not self.has_hidden_tests:
            return self.task.names_test(title) or self.task.asks_for(title) or self._has_editable_tests
        # No test of the agent's may stand in for a hidden one.
        return self.task.names_test(title) and not any(names(text, title) for text in self.texts.values())

    @cached_property
    def selects_agents_tests(self) -> bool:
        """Of a command that finds no test in the environment. Otherwise that may be a typo."""
        if self.has_hidden_tests:
            return False
        if self.awaits_tests or self._has_editable_tests:
            return True
        if self.command.filters:
            return all(self.task.names_test(each) or self.task.asks_for(each) for each in self.command.filters)
        words = [word for word in self.command.arguments - _RUNNER_WORDS if not word.startswith("-")]
        methods = [name for name in self.command.modules if re.search(r"\.[A-Z]", name)]
        if picked := [word for word in words if "::" in word or word in methods]:
            return any(map(self.awaits_test, picked))
        # A path that exists is no typo.
        has_place = any(posixpath.normpath(word.removesuffix("...")) in self.present for word in words)
        return (has_place and self.task.asks_for_tests) or any(map(self.task.asks_for, words))

    @property
    def _has_editable_tests(self) -> bool:
        """Rust keeps them in its source."""
        return any(path.endswith(".rs") for path in self.editable)

    @cached_property
    def has_agents_runner(self) -> bool:
        """Its package.json says how its own tests are run."""
        has_own_script = any(posixpath.basename(path) == "package.json" for path in self.editable)
        return has_own_script and bool(self.command.package_scripts) and not self.languages

    def asked_for(self) -> set[str]:
        """The names of what the command needs and the agent was to make. Any other that is missing may be a typo."""
        asked = set()
        for path in self.awaited | {folder for folder in self.command.entered - {"."} if folder not in self.present}:
            name = posixpath.basename(path)
            is_misplaced = name in runner_files.TEST_FOLDERS and self.has_hidden_tests
            if not (is_misplaced or runner_files.PROGRAMS.fullmatch(name)):
                source = re.sub(r"js(x?)$", r"ts\1", name) if self.build.output_of(path) else name
                if path in self.made or self.task.mentions(name) or self.task.mentions(source):
                    # unittest turns a file into a module before it complains.
                    asked.update([name, path.removesuffix(".py")])
        for module in self.command.modules - {"pytest", "unittest"}:
            path = module.replace(".", "/")
            is_made = any(f"/{each}".endswith((f"/{path}", f"/{path}.py")) for each in self.made)
            if is_made or self.task.mentions(module) or self.task.mentions(f"{path}.py"):
                asked.update(module.split("."))
        return asked

    def selected(self) -> list[str]:
        """The test files that the command names, or else all."""
        named = self.command.paths - self.command.folders
        files = [path for path in self.files if not named.isdisjoint(folders_above(f"{path}/"))]
        return files or list(self.files)


async def suite_of(
    ours: Snapshot,
    theirs: Snapshot,
    request: TestRequest,
    task: Task,
    hidden: Collection[str],
    found: Collection[str],
    admitted: Collection[str],
) -> TestSuite:
    """`ours` is the untouched environment, with the hidden files in it. In `found`, the runner has found tests."""
    command = await follow(request.command, ours.read, ours.box.workspace)
    editable = set(request.editable)
    made = theirs.entries.keys() - ours.entries.keys()
    sources = [path for path in ours.entries if is_source(ours, path)]
    candidates = [path for path in sources if has_test_name(path) or may_be_test(path) or path.endswith(".rs")]
    build = await build_of(ours, sources, command, request.command)
    if any(build.source_of(path) for path in hidden):
        # The evaluation gives its tests ready built.
        build = Build(outputs={}, is_in_place=False)
    candidates = [path for path in candidates if not build.source_of(path)]
    candidates = [path for path in candidates if editable.isdisjoint(folders_above(f"{path}/"))]
    candidates += [path for path in sources if path in hidden or path in found]
    await ours.load(candidates)
    files, texts, languages = {}, {}, set()
    ignoring = ""
    for path in candidates:
        content = await ours.read(path) or b""
        count = count_tests(path, content)
        if count:
            languages.add(language_of(path))
        if _is_test(path, content, count, path in hidden or path in found):
            languages.add(language_of(path))
            if path not in admitted:
                files[path] = count
        if path in files or (path in hidden and language_of(path)):
            texts[path] = content.decode(errors="replace")
        elif path.endswith(".rs") and b"#[ignore" in content:
            ignoring += content.decode(errors="replace")
    if not languages and _awaits_a_script(command, task):
        editable.update(posixpath.normpath(f"{folder}/package.json") for folder in command.folders)
    return TestSuite(
        command=command,
        files=files,
        hidden=set(hidden),
        folders={folder for folder in _test_folders(files) if not _is_library(folder, ours, texts)},
        languages=languages,
        setup_files=await setup_files_of(ours, sources),
        texts=texts,
        ignoring=ignoring,
        overlaid=theirs.entries.keys() & hidden,
        present=ours.entries.keys(),
        editable=editable,
        admitted=set(admitted),
        task=task,
        modules=project_modules([*sources, *(path for path in made if is_source(theirs, path))]),
        made=made,
        build=build,
    )


def title_of(name: str) -> str:
    """The last part of a name in `require`."""
    return re.split(r"::|[./]| > ", name.partition("[")[0].removesuffix(".py"))[-1]


def _awaits_a_script(command: CommandLine, task: Task) -> bool:
    """The environment has none of that name, or only the one of `npm init`, and the agent was told of it."""
    is_named = any(task.mentions(name) or task.mentions(f"{name}s") for name in command.package_scripts - {"run"})
    return is_named and command.programs <= {*PACKAGE_MANAGERS, "cd", "echo", "exit"}


def _is_library(folder: str, ours: Snapshot, texts: dict[str, str]) -> bool:
    """As `django/test` is: a part of a package, which tests elsewhere import."""
    package, name = posixpath.split(folder)
    if name != "test" or f"{package}/__init__.py" not in ours.entries:
        return False
    pattern = rf"\b{re.escape(posixpath.basename(package))}(\.| import )test\b"
    outside = [path for path in texts if runner_files.TEST_FOLDERS.isdisjoint(path.split("/")[1:])]
    return any(re.search(pattern, texts[path]) for path in outside)


def is_source(ours: Snapshot, path: str) -> bool:
    if path.startswith((HOME, ".git/")) or not ours.is_file(path):
        return False
    return not is_installed(path) and not ours.is_cache(path) and ours.venvs.isdisjoint(folders_above(path))


def _is_test(path: str, content: bytes, count: int, is_hidden: bool) -> bool:
    if not has_test_name(path):
        return count > 0 and (is_hidden or may_be_test(path))
    # `ab_test.py` may be the code under test.
    return is_hidden or not path.endswith(".py") or bool(count or re.search(rb"unittest|pytest|Test", content))


def _test_folders(files: Collection[str]) -> set[str]:
    folders = set()
    for path in files:
        for folder in folders_above(path):
            if posixpath.basename(folder) in runner_files.TEST_FOLDERS:
                folders.add(folder)
        if path.endswith(".go"):
            folders.add(posixpath.join(posixpath.dirname(path), "testdata"))
    return folders


async def setup_files_of(ours: Snapshot, sources: list[str]) -> set[str]:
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
