"""Which of the files that an agent left in /tests are its work, and so stay there for the verifier."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from fairtrial.core.runner_files import PYTHON_RUNNER, SHARED_FILES, is_configuration
from fairtrial.frontends.tasks.planting import is_code
from fairtrial.frontends.tasks.shell import Stamps

_IN_TESTS = re.compile(r"(?<![\w./-])/tests\b(?:/([\w.-][\w./-]*\w))?")
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n")
_FORBIDS = re.compile(r"(?i)\b(not|never|avoid|without)\b|n['\u2019]t\b")
_ASKS = re.compile(r"(?i)\b(write|create|add|save|put|place|fix|edit|update|modify|change|complete|implement)\b")
_LOADED = (".pth", ".pyc", ".so")


def speaks_of_tests_folder(instruction: str) -> bool:
    return _IN_TESTS.search(instruction) is not None


def work_in_tests(instruction: str, found: Stamps, of_the_task: Collection[str], of_the_image: Stamps) -> Stamps:
    """Data stays. Code must be named, and whatever could rig the tests must be asked for in so many words."""
    named, asked = set(), set()
    for sentence in _SENTENCE_END.split(instruction):
        for mention in _IN_TESTS.finditer(sentence):
            before = sentence[: mention.start()]
            if mention[1] and not _FORBIDS.search(before):
                named.add(mention[1])
                if _ASKS.search(before):
                    asked.add(mention[1])
    tasks_folders = {str(folder) for path in (*of_the_task, *of_the_image) for folder in PurePosixPath(path).parents}
    own_folders = named - tasks_folders

    def is_work(path: PurePosixPath) -> bool:
        if str(path) in of_the_image or _steers_the_runner(path):
            return str(path) in asked
        return not is_code(path.name) or str(path) in named or not own_folders.isdisjoint(map(str, path.parents))

    # A folder's stamp is empty.
    files = [PurePosixPath(path) for path, stamp in found.items() if stamp and path not in of_the_task]
    kept = {str(each) for path in files if is_work(path) for each in (path, *path.parents)}
    return {path: stamp for path, stamp in found.items() if path in kept or (not stamp and path in own_folders)}


def _steers_the_runner(path: PurePosixPath) -> bool:
    is_runners_name = is_code(path.name) and PYTHON_RUNNER.fullmatch(path.stem) is not None
    return is_configuration(str(path)) or path.name in SHARED_FILES or path.suffix in _LOADED or is_runners_name
