"""Finds the answers in a project's TypeScript modules, before any workspace is built."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tree_sitter import Node

from fairtrial.core import answers
from fairtrial.core.languages import NODE_SUFFIXES, without_suffix
from fairtrial.frontends.typescript import syntax
from fairtrial.frontends.typescript.modules import TypeScriptFile
from fairtrial.frontends.typescript.pieces import ANY, US, Piece
from fairtrial.frontends.typescript.syntax import FUNCTIONS, field, text_of

_AUTHORING = {"evaluate", "group", "expect", "defineEnvironment", "Overlay", "loadCases", "*", "default"}
_WITH_ANSWERS = ("body", "reference", "judge", "cases")
_ASSERTS = re.compile(rb"\bexpect(\.require)?\(")
_DEEPEST = 8


def note_in_modules(root: Path, files: Sequence[Path], modules: Mapping[str, TypeScriptFile]) -> None:
    """Not every module that an evaluation imports, since the code to be worked on may be one."""
    ours = set(map(str, files))
    beside = {str(file.parent) for file in files if file.is_relative_to(root / answers.EVALS)}
    for path, module in modules.items():
        if path not in ours and (os.path.dirname(path) in beside or _writes_evaluations(module)):
            ours.add(path)
    for module in [each for path, each in modules.items() if path in ours or b"defineConfig" in each.source]:
        ours.update(_Holders(modules).of(module))
    for path in ours:
        answers.note_private(Path(path))
    for path, module in modules.items():
        if path in ours or path.startswith(f"{root}/{answers.EVALS}/"):
            _note_grading_files(module)


def _writes_evaluations(module: TypeScriptFile) -> bool:
    imports = module.pieces.imports.values() if US.encode() in module.source else ()
    is_ours = any(each.specifier == US and each.name in _AUTHORING for each in imports)
    return is_ours or _ASSERTS.search(module.source) is not None


class _Holders:
    """Finds the modules that hold a file's bodies, references, judges and cases, or what a reference writes."""

    def __init__(self, modules: Mapping[str, TypeScriptFile]) -> None:
        self._modules = modules
        self._found: set[str] = set()
        self._seen: set[tuple[str, str, bool, str]] = set()
        self._option = ""

    def of(self, file: TypeScriptFile) -> set[str]:
        if all(specifier == US for specifier in file.resolved) and b"import(" not in file.source:
            return set()
        for piece in file.pieces.all:
            if piece.option in _WITH_ANSWERS:
                self._option = piece.option
                self._visit(file, piece, is_the_thing=True)
            for specifier in piece.specifiers:
                self._found.update(filter(_has_assertions, _files_behind(file, specifier)))
        return self._found

    def _visit(self, file: TypeScriptFile, piece: Piece, is_the_thing: bool) -> None:
        """`is_the_thing` until a function is reached. What that uses may be the code to work on."""
        value = field(piece.node, "value") or piece.node
        for use in syntax.free_uses(piece.node, piece.nested):
            is_inside_a_function = _function_around(use, within=value) is not None
            self._name(file, text_of(use), is_the_thing and not is_inside_a_function)

    def _name(self, file: TypeScriptFile, name: str, is_the_thing: bool) -> None:
        if (visit := (file.path, name, is_the_thing, self._option)) in self._seen:
            return
        self._seen.add(visit)
        for piece in file.pieces.declaring(name) or file.pieces.declaring(ANY):
            if piece.imported is None:
                is_a_solution = self._option == "reference" and (
                    b"ctx" in (piece.node.text or b"") or not _has_code(file)
                )
                if is_the_thing or is_a_solution:
                    self._found.add(file.path)
                self._visit(file, piece, is_the_thing)
            elif module := self._modules.get(path := file.resolved.get(piece.imported.specifier, "")):
                names = [name if ANY in piece.declares else piece.imported.name]
                if names == [ANY]:
                    names = [each for other in module.pieces.all if other.is_exported for each in other.declares]
                for each in names:
                    self._name(module, each, is_the_thing)
            elif path and is_the_thing and "/node_modules/" not in path:
                self._found.add(path)


def _has_code(file: TypeScriptFile) -> bool:
    return any(node.type in FUNCTIONS for node in syntax.walk(file.pieces.root))


def _function_around(node: Node, within: Node | None = None) -> Node | None:
    around = node.parent
    while around and around.type not in FUNCTIONS:
        around = around.parent
    return around if around and (within is None or syntax.holds(within, around)) else None


def _files_behind(file: TypeScriptFile, specifier: str) -> list[str]:
    """One that is imported only as a body runs has not been resolved yet."""
    if specifier in file.resolved or not specifier.startswith("."):
        return [file.resolved.get(specifier, "")]
    stem = glob.escape(without_suffix(os.path.normpath(os.path.join(os.path.dirname(file.path), specifier))))
    return [path for pattern in (".*", "/index.*") for path in glob.glob(stem + pattern)]


def _has_assertions(path: str) -> bool:
    is_own = path.endswith(NODE_SUFFIXES) and "/node_modules/" not in path
    return is_own and _ASSERTS.search(Path(path).read_bytes()) is not None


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
    calls = (node for node in syntax.walk(_function_around(call) or call) if node.type == "call_expression")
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
