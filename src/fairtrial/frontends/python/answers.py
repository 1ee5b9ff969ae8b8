"""Finds the answers in a project's Python modules, before any workspace is built."""

import inspect
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import FunctionType, ModuleType

from fairtrial.authoring.declaring import Evaluation
from fairtrial.authoring.plain_asserts import HELPERS
from fairtrial.core import answers
from fairtrial.core.callers import is_users
from fairtrial.frontends.python.modules import users_modules

_AUTHORING = ("fairtrial.authoring.", "fairtrial.sandboxes.environment")


def note_in_modules(root: Path, evaluations: Sequence[Evaluation], files: Sequence[Path]) -> None:
    """`files` declare the evaluations."""
    modules = users_modules()
    ours = {*map(str, files), *_helpers(modules, evaluations, files, root)}
    for file in ours:
        answers.note_private(Path(file))
    for file, module in modules.items():
        if file in ours or file.startswith(f"{root}/{answers.EVALS}/"):
            _note_grading_files(Path(file), module)


def _helpers(
    modules: dict[str, ModuleType], evaluations: Sequence[Evaluation], files: Sequence[Path], root: Path
) -> Iterator[str]:
    """Not every module that an evaluation imports, since the code to be worked on may be one."""
    beside = {str(file.parent) for file in files if file.is_relative_to(root / answers.EVALS)}
    for file, module in modules.items():
        if os.path.dirname(file) in beside or _writes_evaluations(module):
            yield file
    references = {level["reference"].fn for each in evaluations for level in each.levels if level.get("reference")}
    for function in {*references, *(each.body for each in evaluations if each.body)}:
        inner = inspect.unwrap(getattr(function, "func", function))
        if isinstance(inner, FunctionType) and is_users(inner.__code__.co_filename):
            yield inner.__code__.co_filename
            if function in references:
                yield from _sources_of_solution(inner, modules)


def _writes_evaluations(module: ModuleType) -> bool:
    for name, value in vars(module).items():
        kind = value if type(value) in (type, FunctionType) else type(value)
        if name not in HELPERS and str(kind.__module__).startswith(_AUTHORING):
            return True
    return False


def _sources_of_solution(reference: FunctionType, modules: dict[str, ModuleType]) -> Iterator[str]:
    """The modules that hold the text which it writes, or a function which does its work."""
    names = reference.__code__.co_names
    used = [reference.__globals__.get(name) for name in names]
    used += [vars(module).get(name) for module in used if type(module) is ModuleType for name in names]
    texts = set()
    for value in used:
        if type(value) is FunctionType and "ctx" in value.__code__.co_varnames and is_users(value.__code__.co_filename):
            yield value.__code__.co_filename
        if any(type(each) is str and "\n" in each for each in (value.values() if type(value) is dict else [value])):
            texts.add(id(value))
    for file, module in modules.items():
        if not texts.isdisjoint(map(id, vars(module).values())) and not _has_code(module):
            yield file


def _has_code(module: ModuleType) -> bool:
    """Then it is more likely the code to work on, from which the reference only borrows a text."""
    defined = (value for value in vars(module).values() if isinstance(value, FunctionType | type))
    return any(value.__module__ == module.__name__ for value in defined)


def _note_grading_files(file: Path, module: ModuleType) -> None:
    source = file.read_bytes()
    if any(word in source for word in (b"run_tests", b"upload", b"write_file")):
        from fairtrial.frontends.python.named_paths import NamedPaths

        named = NamedPaths(file, source, vars(module))
        for path in named.in_test_runs():
            answers.expect_hidden(path)
        for path in named.copied_after_turns():
            answers.expect_upload(path)
