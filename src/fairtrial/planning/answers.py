"""Finds a loaded project's answers, before any workspace is built."""

import re
from collections.abc import Sequence
from pathlib import Path

from fairtrial import frontends
from fairtrial.authoring.declaring import Evaluation
from fairtrial.core import answers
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
    manifests = (root / "pyproject.toml", root / "package.json")
    if any(file.is_file() and _NAMES_AN_ENTRY.search(file.read_bytes()) for file in manifests):
        from fairtrial.planning.suite_files import note_suites

        note_suites(root)
    for front_end in frontends.in_use:
        front_end.note_answers(root, evaluations, [file for file in files if frontends.for_file(file) is front_end])


def speaks_of_us(file: Path) -> bool:
    try:
        return _IMPORTS_US.search(file.read_bytes()) is not None
    except OSError:
        return False
