"""Finds the files of an application's suites by their text, since loading them would start the application."""

import os
import re
from pathlib import Path

from fairtrial.core import answers
from fairtrial.core.errors import UsageError
from fairtrial.core.languages import SUFFIXES, without_suffix
from fairtrial.planning.searching import files_matching
from fairtrial.planning.suites import configured_entry, is_entry_file

_OWN_FOLDERS = ("evals", "eval", "suites")
_FOR_CASES = re.compile(
    r"""\b(Case|Suite|say|load_cases|loadCases|expect)\(|export \* from ["']fairtrial["']""",
)
_CASES_FILE = re.compile(r"""\b(?:load_cases|loadCases)\([^"'`\n]*["'`]([^"'`\n]+)""")
_NODE_IMPORT = re.compile(r"""\b(?:from\s*|import\(|require\()["'](\.[^"']*)""")
_PYTHON_IMPORT = re.compile(r"(?m)^\s*(?:from|import) ([\w.]+)")


def note_suites(root: Path) -> None:
    for entry in _entry_files(root):
        answers.note_private(entry)
        if entry.parent != root and entry.parent.name in _OWN_FOLDERS:
            answers.note_private(entry.parent)
        files = (file for file in files_matching(entry.parent, "**/*") if file.name.endswith(SUFFIXES))
        texts = {file: file.read_text(errors="replace") for file in files if file.is_file()}
        for file in _with_cases(texts):
            answers.note_private(file)
            for name in _CASES_FILE.findall(texts[file]):
                answers.note_cases_file(file.parent / name)


def _entry_files(root: Path) -> list[Path]:
    try:
        entry = configured_entry(root)
    except UsageError:
        return []
    module = entry.replace(".", "/")
    names = [entry] if is_entry_file(entry) else [f"{module}.py", f"{module}/__init__.py"]
    return [file for folder in (root, root / "src") for name in names if (file := folder / name).is_file()]


def _with_cases(texts: dict[Path, str]) -> set[Path]:
    """Those that make cases or checks with our functions, and those that import such a module."""
    news = {file for file, text in texts.items() if "fairtrial" in text and _FOR_CASES.search(text)}
    imports = {file: _imports_of(file, text) for file, text in texts.items()}
    found: set[Path] = set()
    while news:
        found |= news
        names = {name for file in news for name in _names_of(file)}
        news = {file for file, imported in imports.items() if imported & names} - found
    return found


def _imports_of(file: Path, text: str) -> set[str]:
    if file.suffix == ".py":
        return {module.rpartition(".")[2] for module in _PYTHON_IMPORT.findall(text)}
    return {without_suffix(os.path.normpath(file.parent / specifier)) for specifier in _NODE_IMPORT.findall(text)}


def _names_of(file: Path) -> list[str]:
    """As `_imports_of` gives them."""
    if file.suffix == ".py":
        return [file.stem]
    if file.stem == "index":
        return [without_suffix(str(file)), str(file.parent)]
    return [without_suffix(str(file))]
