"""Which of the files that an agent left in /tests are its work, and so stay there for the verifier."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from fairtrial.core.runner_files import PYTHON_RUNNER, SHARED_FILES, is_configuration
from fairtrial.frontends.tasks.mentions import IN_TESTS, mentions_in
from fairtrial.frontends.tasks.shell import Stamps

_DATA = re.compile(r"\.(txt|jsonl?|[ct]sv|xml|ya?ml|md|log|out|html|png|jpe?g|svg|pdf|np[yz]|parquet|dat|bin|db)")
_LOADED = (".pth", ".pyc", ".so")


def speaks_of_tests_folder(instruction: str) -> bool:
    return IN_TESTS.search(instruction) is not None


def work_in_tests(instruction: str, found: Stamps, of_the_task: Collection[str], of_the_image: Stamps) -> Stamps:
    """A new file stays if it is named. Whatever could rig the tests must be asked for in so many words."""
    mentions = list(mentions_in(instruction))
    named, asked = {path for path, _ in mentions}, {path for path, is_asked in mentions if is_asked}
    tasks_folders = {str(folder) for path in (*of_the_task, *of_the_image) for folder in PurePosixPath(path).parents}
    own_folders = named - tasks_folders - {"."}

    def is_work(path: PurePosixPath) -> bool:
        own = own_folders.intersection(map(str, path.parents))
        if str(path) in of_the_image:
            return str(path) in asked
        if _steers_the_runner(path):
            return str(path) in asked or not asked.isdisjoint(own)
        # Results may be asked for by a pattern, or by their names alone.
        return str(path) in named or bool(own) or bool(asked and _DATA.fullmatch(path.suffix))

    # A folder's stamp is empty.
    files = [PurePosixPath(path) for path, stamp in found.items() if stamp and path not in of_the_task]
    kept = {str(each) for path in files if is_work(path) for each in (path, *path.parents)}
    return {path: stamp for path, stamp in found.items() if path in kept or (not stamp and path in own_folders)}


def _steers_the_runner(path: PurePosixPath) -> bool:
    is_runners_name = path.suffix == ".py" and PYTHON_RUNNER.fullmatch(path.stem) is not None
    return is_configuration(str(path)) or path.name in SHARED_FILES or path.suffix in _LOADED or is_runners_name
