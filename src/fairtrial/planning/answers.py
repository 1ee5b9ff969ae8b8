"""Finds a loaded project's answers, before any workspace is built."""

import re
from collections.abc import Sequence
from pathlib import Path

from fairtrial import frontends
from fairtrial.authoring.declaring import Evaluation
from fairtrial.core import answers
from fairtrial.core.errors import UsageError
from fairtrial.core.languages import SUFFIXES

_NAMES_AN_ENTRY = re.compile(rb'\[tool\.fairtrial\]|"fairtrial"\s*:\s*\{')
_IMPORTS_US = re.compile(rb"""(?m)^\s*(from|import) fairtrial\b|\b(from\s*|require\()["']fairtrial["'/]""")


def note_answers(root: Path, evaluations: Sequence[Evaluation], files: Sequence[Path]) -> None:
    """`files` declare the evaluations."""
    answers.note_project(root)
    # A repository may have a folder of that name for its own work.
    experiments = root / "experiments"
    if any(file.name.endswith(SUFFIXES) and speaks_of_us(file) for file in experiments.glob("**/*")):
        answers.note_private(experiments)
    for file in _files_of_suites(root):
        answers.note_private(file)
    for front_end in frontends.in_use:
        front_end.note_answers(root, evaluations, [file for file in files if frontends.for_file(file) is front_end])


def _files_of_suites(root: Path) -> list[Path]:
    """Of the entry that the project names, which only `app` loads."""
    manifests = (root / "pyproject.toml", root / "package.json")
    if not any(file.is_file() and _NAMES_AN_ENTRY.search(file.read_bytes()) for file in manifests):
        return []
    from fairtrial.planning.suites import configured_entry, is_entry_file

    try:
        entry = configured_entry(root)
    except UsageError:
        return []
    module = entry.replace(".", "/")
    names = [entry] if is_entry_file(entry) else [f"{module}.py", f"{module}/__init__.py"]
    return [file for folder in (root, root / "src") for name in names if (file := folder / name).is_file()]


def speaks_of_us(file: Path) -> bool:
    try:
        return _IMPORTS_US.search(file.read_bytes()) is not None
    except OSError:
        return False
