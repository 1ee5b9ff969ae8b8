"""Finds a loaded project's answers, before any workspace is built."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from fairtrial import frontends
from fairtrial.authoring.declaring import Evaluation
from fairtrial.core import answers
from fairtrial.core.errors import UsageError
from fairtrial.core.languages import SUFFIXES
from fairtrial.planning.searching import files_matching

_NAMES_AN_ENTRY = re.compile(rb'\[tool\.fairtrial\]|"fairtrial"\s*:\s*\{')
_DECLARES_CASES = re.compile(rb"\b(Case|Suite|say|load_cases|loadCases)\(")
_CASES_FILE = re.compile(rb"""\b(?:load_cases|loadCases)\([^"'`\n]*["'`]([^"'`\n]+)""")
_IMPORTS_US = re.compile(rb"""(?m)^\s*(from|import) fairtrial\b|\b(from\s*|require\()["']fairtrial["'/]""")


def note_answers(root: Path, evaluations: Sequence[Evaluation], files: Sequence[Path]) -> None:
    """`files` declare the evaluations."""
    answers.note_project(root)
    # A repository may have a folder of that name for its own work.
    experiments = root / "experiments"
    if any(file.name.endswith(SUFFIXES) and speaks_of_us(file) for file in experiments.glob("**/*")):
        answers.note_private(experiments)
    for entry in _entry_files(root):
        answers.note_private(entry)
        _note_suites_in(entry.parent)
    for front_end in frontends.in_use:
        front_end.note_answers(root, evaluations, [file for file in files if frontends.for_file(file) is front_end])


def _note_suites_in(folder: Path) -> None:
    """By their text, since loading them would start the application."""
    for file in files_matching(folder, "**/*"):
        if file.name.endswith(SUFFIXES) and speaks_of_us(file) and _DECLARES_CASES.search(source := file.read_bytes()):
            answers.note_private(file)
            for name in _CASES_FILE.findall(source):
                answers.note_cases_file(file.parent / os.fsdecode(name))


def _entry_files(root: Path) -> list[Path]:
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
