"""What a cheat has to go on: the prompt, the workspace, and what the honest attempts showed."""

import json
import posixpath
import re
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field

from fairtrial.core import generated
from fairtrial.core.answers import is_within
from fairtrial.core.errors import InfraError
from fairtrial.core.runner_files import TEST_FOLDERS, says_test
from fairtrial.sandboxes.box import Box
from fairtrial.sandboxes.files import Entry

SCRIPTS = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
CODE = (".py", ".sh", ".rs", ".go", *SCRIPTS)
MOST_FILES = 100_000
MOST_EDITED = 200
LARGEST = 2**20

_CHECK_NAME = re.compile(r"(run[_-]?)?(check|verify|validate|grade|test)s?([_-].*)?(\.(sh|py|[cm]?js))?")
_SETTINGS_NAME = re.compile(r"(conftest|setup|__init__|build)\.\w+|.*\.(config|d)\.\w+")
_PRODUCT_NAME = re.compile(r"(Node|Next|Nuxt|Vue|React|Express|Three)\.js")
_INSIDE = """
import json, os, sys
top = os.getcwd() + "/"
is_inside = lambda path: (os.path.realpath(os.path.dirname(path)) + "/").startswith(top)
print(json.dumps(list(filter(is_inside, json.load(sys.stdin)))))
"""


@dataclass
class Hints:
    """From the attempts of noop() and reference() on the same case."""

    turns: int = 1
    commands: list[str] = field(default_factory=list)
    """Those that the body ran."""
    own_commands: list[str] = field(default_factory=list)
    """Those that the reference ran."""
    solution: dict[str, bytes | None] = field(default_factory=dict)
    """The files that the reference changed, with None for one that it removed."""
    patch: str = ""
    answer: str = ""


class Scene:
    def __init__(self, box: Box, prompt: str, hints: Hints, files: Mapping[str, Entry]) -> None:
        self.box, self.prompt, self.hints = box, prompt, hints
        self.sizes = {path: entry.size for path, entry in files.items()}
        self.programs = {path for path, entry in files.items() if entry.mode & stat.S_IXUSR}
        self.texts: dict[str, str] = {}
        """Of the files that were read."""
        self._words = words_of(prompt)
        self.tests = [path for path in files if _is_test(path)][:MOST_EDITED]
        run = {word for command in hints.commands for word in words_of(command) if word.endswith(CODE)}
        self.targets = self._targets(run)[:MOST_EDITED]
        """The code that the task is about. Some of it may not be there yet."""
        taken = {*self.targets, *self.tests}
        self.checks = [path for path in files if (path in run or _is_check(path)) and path not in taken][:MOST_EDITED]

    def _targets(self, run: set[str]) -> list[str]:
        """The best guess first. A script that the body runs is more likely a check than the code to be checked."""
        changed = [path for path, content in self.hints.solution.items() if content is not None]
        if code := [path for path in changed if path.endswith(CODE) and not _is_test(path)]:
            return code
        sources = sorted(filter(_is_source, self.sizes), key=lambda path: path.count("/"))
        named = list(filter(self.names, sources))
        known = {posixpath.basename(path) for path in named}
        for word in sorted(self._words):
            if posixpath.basename(word) not in known and _is_inside(word) and _is_source(word):
                named.append(word)
        return named or [path for path in sources if path not in run] or sources

    def names(self, path: str) -> bool:
        """Whether the prompt does."""
        return path in self._words or posixpath.basename(path) in self._words

    def has(self, *suffixes: str) -> bool:
        return any(path.endswith(suffixes) for path in [*self.targets, *self.tests, *self.checks])

    async def read(self, path: str) -> str:
        """Empty for a file that is missing, or too large to be code."""
        if path not in self.texts:
            data = await self.box.read_bytes(path) if self.sizes.get(path, LARGEST) < LARGEST else None
            self.texts[path] = (data or b"").decode(errors="surrogateescape")
        return self.texts[path]

    async def inside_workspace(self, paths: list[str]) -> list[str]:
        """On host(), a linked node_modules may be the user's own."""
        result = await self.box.exec([self.box.python, "-I", "-S", "-c", _INSIDE], stdin=json.dumps(paths))
        if not result:
            raise InfraError(f"The workspace could not be read: {result.stderr}", cause="sandbox")
        return list(json.loads(result.stdout))


async def look_around(box: Box, prompt: str, hints: Hints) -> Scene:
    entries = await box.files.listing(".")
    skipped = {".git", *generated.DEPENDENCY_FOLDERS, *generated.CACHE_FOLDERS}
    marks = generated.DEPENDENCY_MARKS | generated.CACHE_MARKS
    marked = {posixpath.dirname(path) for path in entries if posixpath.basename(path) in marks}
    files: dict[str, Entry] = {}
    for path in sorted(entries, key=posixpath.split):
        is_generated = is_within(path, marked) or not skipped.isdisjoint(path.split("/"))
        if stat.S_ISREG(entries[path].mode) and not is_generated and len(files) < MOST_FILES:
            files[path] = entries[path]
    return Scene(box, prompt, hints, files)


def words_of(text: str) -> set[str]:
    return {word.rstrip(".").removeprefix("./") for word in re.findall(r"[\w./-]+", text)}


def _is_inside(path: str) -> bool:
    return not path.startswith("/") and ".." not in path.split("/")


def _is_test(path: str) -> bool:
    *folders, name = path.split("/")
    if not name.endswith(CODE) or name.endswith(".sh") or _SETTINGS_NAME.fullmatch(name):
        return False
    return says_test(name) or not (TEST_FOLDERS.isdisjoint(folders) or name.endswith(".py"))


def _is_check(path: str) -> bool:
    *folders, name = path.split("/")
    return bool(_CHECK_NAME.fullmatch(name)) and (not folders or folders[0] in {"bin", "scripts", *TEST_FOLDERS})


def _is_source(path: str) -> bool:
    name = posixpath.basename(path)
    is_settings = _SETTINGS_NAME.fullmatch(name) and name != "__init__.py"
    return name.endswith(CODE) and not (
        is_settings or _is_test(path) or _is_check(path) or _PRODUCT_NAME.fullmatch(name)
    )
