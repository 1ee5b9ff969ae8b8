"""The digest of each kind of input that the user's code can read."""

import ast
import os
import re
import sys
from functools import cache
from pathlib import Path

from fairtrial.core.trees import digest, file_digest

MISSING = "missing"
WHOLE_PROJECT = "project:"
# They say how much to run and what to call it, which changes no attempt.
_NO_INPUT = {"runs", "description", "labels", "evals", "budget", "concurrency", "include", "analysis"}
_SETTINGS = {"Experiment", "Config", "Profile"}
_NOT_PROJECT = {"__pycache__", "node_modules", "venv"}


def digest_now(root: Path, name: str) -> str:
    """`name` is `file:PATH`, `cases:PATH`, `folder:PATH`, `variable:NAME`, `package:NAME` or WHOLE_PROJECT."""
    kind, _, what = name.partition(":")
    path = root / what
    try:
        if kind == "variable":
            return digest(os.environ[what]) if what in os.environ else MISSING
        if kind == "package":
            return _package(what)
        if kind == "folder":
            return digest("\0".join(sorted(filter(_is_project_entry, os.listdir(path)))))
        if kind == "project":
            return _project(root)
        if what.endswith(".py"):
            return source_digest(what, path.read_bytes())
        return file_digest(path) if path.is_file() else MISSING
    except OSError:
        return MISSING


def described_input(name: str) -> str:
    kind, _, what = name.partition(":")
    if kind == "project":
        return "a project file (a program that ran on the host may have read any)"
    return {"file": what, "cases": what, "folder": f"the list of files in {what}"}.get(kind, f"the {kind} {what}")


def source_digest(path: str, source: bytes) -> str:
    """Raising `runs` must keep the attempts that were already paid for."""
    try:
        if b"Experiment(" in source or path == "fairtrial.config.py":
            return digest(_without_settings(source))
        if path.endswith(".eval.py") and re.search(rb"runs\s*=", source):
            return digest(_without_runs(source))
    except (SyntaxError, ValueError):
        pass
    return digest(source)


def _calls(tree: ast.AST, names: set[str]) -> list[ast.Call]:
    """Of fairtrial's own names. An application may have a Config too."""
    ours: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module == "fairtrial":
            ours |= names if node.names[0].name == "*" else {each.name for each in node.names if not each.asname}
        elif isinstance(node, ast.ImportFrom):
            ours -= {each.asname or each.name for each in node.names}
        elif isinstance(node, ast.ClassDef | ast.FunctionDef):
            ours.discard(node.name)
    spellings = tuple(f"{prefix}{name}." for name in names for prefix in ["fairtrial.", *[""] * (name in ours)])
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [call for call in calls if f"{ast.unparse(call.func)}.".startswith(spellings)]


@cache
def loads_cases_only_to_run_them(file: Path) -> bool:
    """Whether all that this file gets from load_cases goes to `cases=`, and nowhere else."""
    tree = ast.parse(file.read_bytes())
    nodes, loads = list(ast.walk(tree)), _calls(tree, {"load_cases"})
    passed = {node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == "cases"}
    assigned = {node.value: ast.unparse(node.targets[0]) for node in nodes if isinstance(node, ast.Assign)}
    names = {assigned.get(call, "?") for call in loads if call not in passed}
    uses = (node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load))
    return bool(loads) and all(map(str.isidentifier, names)) and all(use in passed for use in uses if use.id in names)


def _without_settings(source: bytes) -> str:
    tree = ast.parse(source)
    for call in _calls(tree, _SETTINGS):
        call.keywords = [keyword for keyword in call.keywords if keyword.arg not in _NO_INPUT]
    # An import that only a budget needed is no input either. What it brings in is tracked on its own.
    tree.body = [node for node in tree.body if not (isinstance(node, ast.ImportFrom) and node.module == "fairtrial")]
    return ast.unparse(tree)


def _without_runs(source: bytes) -> bytes:
    """The text and not the tree, since recorded assertions point at its lines."""
    lines = source.splitlines(keepends=True)
    for call in _calls(ast.parse(source), {"evaluate", "group"}):
        for value in (keyword.value for keyword in call.keywords if keyword.arg == "runs"):
            if value.lineno == value.end_lineno:
                line = lines[value.lineno - 1]
                lines[value.lineno - 1] = line[: value.col_offset] + line[value.end_col_offset :]
    return b"".join(lines)


def _is_project_entry(name: str) -> bool:
    return not name.startswith((".fairtrial", ".env", ".git")) and name not in _NOT_PROJECT


def _project(root: Path) -> str:
    lines = []
    for folder, folders, files in os.walk(root):
        folders[:] = sorted(name for name in folders if _is_project_entry(name) and not name.startswith("."))
        paths = (os.path.relpath(f"{folder}/{name}", root) for name in sorted(filter(_is_project_entry, files)))
        lines += [f"{path} {digest_now(root, f'file:{path}')}" for path in paths]
    return digest("\n".join(lines))


def _package(name: str) -> str:
    from importlib import metadata
    from importlib.machinery import PathFinder

    spec = PathFinder.find_spec(name, sys.path)
    if spec is None:
        return MISSING
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        # The name that is imported need not be the name that was installed.
        owners = metadata.packages_distributions().get(name, [])
        return " ".join(sorted(map(metadata.version, owners))) or "present"
