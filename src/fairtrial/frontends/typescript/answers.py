"""Finds the answers in a project's TypeScript modules, before any workspace is built."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tree_sitter import Node

from fairtrial.authoring.declaring import Evaluation
from fairtrial.core import answers
from fairtrial.frontends.typescript import syntax
from fairtrial.frontends.typescript.kept import Kept
from fairtrial.frontends.typescript.modules import TypeScriptFile
from fairtrial.frontends.typescript.pieces import US
from fairtrial.frontends.typescript.syntax import FUNCTIONS, field, text_of

_AUTHORING = {"evaluate", "group", "expect", "defineEnvironment", "Overlay", "loadCases", "*", "default"}
_DEEPEST = 8


def note_in_modules(
    root: Path, evaluations: Sequence[Evaluation], files: Sequence[Path], modules: Mapping[str, TypeScriptFile]
) -> None:
    """Not every module that an evaluation imports, since the code to be worked on may be one."""
    ours = set(map(str, files))
    beside = {str(file.parent) for file in files if file.is_relative_to(root / answers.EVALS)}
    for path, module in modules.items():
        if path not in ours and (os.path.dirname(path) in beside or _writes_evaluations(module)):
            ours.add(path)
    references = (level["reference"].fn for each in evaluations for level in each.levels if level.get("reference"))
    for place in {each.place for each in references if isinstance(each, Kept)}:
        if place.file in modules:
            ours.update(_sources_of_solutions(modules[place.file], modules))
    for path in ours:
        answers.note_private(Path(path))
    for path, module in modules.items():
        if path in ours or path.startswith(f"{root}/{answers.EVALS}/"):
            _note_grading_files(module)


def _writes_evaluations(module: TypeScriptFile) -> bool:
    imports = module.pieces.imports.values() if US.encode() in module.source else ()
    return any(each.specifier == US and each.name in _AUTHORING for each in imports)


def _sources_of_solutions(file: TypeScriptFile, modules: Mapping[str, TypeScriptFile]) -> Iterator[str]:
    """The modules that hold a reference, or only the text that one writes."""
    if not any(path in modules for path in file.resolved.values()):
        return
    pieces = file.pieces
    pending = [piece for piece in pieces.all if piece.option == "reference"]
    seen = set(pending)
    while pending:
        piece = pending.pop()
        module = modules.get(file.resolved.get(piece.imported.specifier, "")) if piece.imported else None
        if module and (
            b"ctx" in module.source or not any(n.type in FUNCTIONS for n in syntax.walk(module.pieces.root))
        ):
            yield module.path
        found = {each for name in piece.uses for each in pieces.declaring(name)} - seen
        seen |= found
        pending += found


def _note_grading_files(file: TypeScriptFile) -> None:
    if not any(word in file.source for word in (b"runTests", b"upload", b"writeFile")):
        return
    for call in syntax.walk(file.pieces.root):
        method = syntax.path_of(call)[-1] if call.type == "call_expression" else ""
        arguments = syntax.arguments_of(call) if method else []
        if method == "runTests":
            for path in _named_paths(file, arguments[1:]):
                answers.expect_hidden(path)
        elif method in ("upload", "writeFile") and arguments and _follows_the_turns(call):
            paths = list(_named_paths(file, arguments))
            if method == "upload":
                paths += _existing(file, arguments[:1])
            for path in paths:
                answers.expect_upload(path)


def _follows_the_turns(call: Node) -> bool:
    function = call.parent
    while function and function.type not in FUNCTIONS:
        function = function.parent
    calls = (node for node in syntax.walk(function or call) if node.type == "call_expression")
    turns = [node.start_byte for node in calls if syntax.path_of(node)[-1] == "send"]
    return bool(turns) and max(turns) < call.start_byte


def _named_paths(file: TypeScriptFile, nodes: list[Node]) -> Iterator[Path]:
    """By each `path(...)` in them, and in the variables and functions that they use."""
    seen: set[str] = set()
    for _ in range(_DEEPEST):
        for node in (each for top in nodes for each in syntax.walk(top)):
            if node.type == "call_expression" and file.pieces.our_name(node) == "path":
                yield from _existing(file, syntax.arguments_of(node))
        names = {text_of(use) for top in nodes for use in syntax.free_uses(top)} - seen - file.pieces.imports.keys()
        seen |= names
        named = ("variable_declarator", "function_declaration")
        declared = (node for node in syntax.walk(file.pieces.root) if node.type in named) if names else ()
        nodes = [node for node in declared if text_of(field(node, "name")) in names]


def _existing(file: TypeScriptFile, parts: Sequence[Node]) -> list[Path]:
    """A part that only the running body knows stands for any name."""
    pattern = os.path.join("", *map(_as_glob, parts))
    return answers.existing(pattern, Path(file.path).parent)


def _as_glob(node: Node) -> str:
    if node.type not in ("string", "template_string"):
        return "*"
    return "".join(
        glob.escape(text_of(each)) if each.type == "string_fragment" else "*" for each in node.named_children
    )
