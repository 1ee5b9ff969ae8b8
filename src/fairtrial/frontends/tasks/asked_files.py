"""Which of the files that an agent left in /tests are its work, and so stay there for the verifier."""

import re
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from fairtrial.core.runner_files import PYTHON_RUNNER, SHARED_FILES, is_configuration
from fairtrial.frontends.tasks.shell import Stamps

_IN_TESTS = re.compile(r"(?<![\w./-])/tests\b(?:/([\w.-][\w./-]*\w))?")
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+")
_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])\s")
_WRITES = r"(?:write|create|add|save|store|put|place|fix|edit|update|modify|change|complete|implement|generate)"
_TOUCHES = rf"(?:{_WRITES}|touch|delete|remove|overwrite|alter|read|look)\w*"
_FORBIDDEN = re.compile(
    rf"(?i)(?:\bnot|\bnever|n['\u2019]t)\s+(?:to\s+)?{_TOUCHES}(?:,?\s+(?:or\s+)?{_TOUCHES})*[^,]*$"
)
_IS_FORBIDDEN = re.compile(r"(?i)\W*(?:(?:must|should|may) not|is read-only)")
_ASKED = re.compile(rf"(?i)\b{_WRITES}\b(?!.*\b(?:so that|until|such that|against|checked|verified)\b)")
_IS_TO_PASS = re.compile(r"(?i)\W*(?:(?:must|should|to) )?pass")
_IS_BROKEN = re.compile(r"(?i)\W*(?:is|are) (?:broken|buggy|wrong|incomplete|outdated)")
_DATA = (".txt", ".json", ".jsonl", ".csv", ".tsv", ".xml", ".md", ".log", ".out", ".html", ".png", ".yaml", ".yml")
_LOADED = (".pth", ".pyc", ".so")


def speaks_of_tests_folder(instruction: str) -> bool:
    return _IN_TESTS.search(instruction) is not None


def work_in_tests(instruction: str, found: Stamps, of_the_task: Collection[str], of_the_image: Stamps) -> Stamps:
    """A new file stays if it is named. Whatever could rig the tests must be asked for in so many words."""
    mentions = list(_mentions(instruction))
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
        return str(path) in named or bool(own) or (bool(asked) and path.suffix in _DATA)

    # A folder's stamp is empty.
    files = [PurePosixPath(path) for path, stamp in found.items() if stamp and path not in of_the_task]
    kept = {str(each) for path in files if is_work(path) for each in (path, *path.parents)}
    return {path: stamp for path, stamp in found.items() if path in kept or (not stamp and path in own_folders)}


def _mentions(instruction: str) -> Iterator[tuple[str, bool]]:
    """Each path from /tests that is not forbidden, and whether the agent is asked to write it."""
    lead_in = ""
    for line in instruction.splitlines():
        is_bullet = _BULLET.match(line) is not None
        sentences = _SENTENCE_END.split(_BULLET.sub("", line, count=1) if is_bullet else line)
        for sentence in sentences:
            for mention in _IN_TESTS.finditer(sentence):
                before, after = sentence[: mention.start()][-500:], sentence[mention.end() :]
                if is_bullet:
                    before = f"{lead_in} {before}"
                if not _FORBIDDEN.search(before) and not _IS_FORBIDDEN.match(after):
                    is_asked = _IS_BROKEN.match(after) or (_ASKED.search(before) and not _IS_TO_PASS.match(after))
                    yield mention[1] or ".", bool(is_asked)
        if line.strip() and not is_bullet:
            lead_in = sentences[-1][-500:]


def _steers_the_runner(path: PurePosixPath) -> bool:
    is_runners_name = path.suffix == ".py" and PYTHON_RUNNER.fullmatch(path.stem) is not None
    return is_configuration(str(path)) or path.name in SHARED_FILES or path.suffix in _LOADED or is_runners_name
