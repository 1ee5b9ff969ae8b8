"""Cuts a file into the pieces that can be edited apart: statements, imported names, options and bodies."""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal

import msgspec
from tree_sitter import Node

from fairtrial.frontends.typescript import library, syntax
from fairtrial.frontends.typescript.spelling import snake_cased
from fairtrial.frontends.typescript.syntax import FUNCTIONS, field, parts_of, text_of

US = "fairtrial"
ANY = "*"
"""As an imported name, all of them. As an option, one that may be any."""
_DECLARING = ("evaluate", "group", "defineConfig", "defineExperiment")
Effect = Literal["none", "may have", "has"]


class Imported(msgspec.Struct):
    specifier: str
    name: str


class Piece(msgspec.Struct, eq=False, dict=True):
    node: Node
    declares: set[str] = set()
    encloses: set[str] = set()
    """Among those, the variables of its loops and functions."""
    nested: set[int] = set()
    """The ids of the nodes below it that are pieces of their own."""
    imported: Imported | None = None
    call: Node | None = None
    """The declaration that it is an argument of."""
    option: str = ""
    """Or "title", or "body"."""
    is_exported: bool = False

    @cached_property
    def words(self) -> list[str]:
        if self.imported:
            return [*self.declares, self.imported.specifier, self.imported.name]
        return syntax.words_of(self.node, self.nested)

    @cached_property
    def uses(self) -> set[str]:
        return set() if self.imported else set(map(text_of, syntax.free_uses(self.node, self.nested)))

    @cached_property
    def specifiers(self) -> list[str]:
        if self.imported:
            return [self.imported.specifier]
        calls = (node for node in syntax.walk(self.node, self.nested) if node.type == "call_expression")
        lazy = (call for call in calls if text_of(syntax.callee_of(call)) in ("import", "require"))
        return [text_of(each).strip("'\"`") for call in lazy for each in syntax.arguments_of(call)[:1]]


class Pieces:
    def __init__(self, root: Node) -> None:
        self.root = root
        self.all: list[Piece] = []
        self._group_blocks: set[int] = set()
        for statement in parts_of(root):
            if field(statement, "source"):
                self.all += _imports_of(statement)
        self.imports = {name: piece.imported for piece in self.all for name in piece.declares if piece.imported}
        for statement in parts_of(root):
            if not field(statement, "source"):
                self._add_statement(statement)
        self.all.sort(key=lambda piece: piece.node.start_byte)
        self._declaring: dict[str, list[Piece]] = {}
        for piece in self.all:
            for name in piece.declares:
                self._declaring.setdefault(name, []).append(piece)
        self._effects: dict[Piece, Effect] = {}

    def declaring(self, name: str) -> list[Piece]:
        return self._declaring.get(name, [])

    def inner_scope_of(self, use: Node) -> Node | None:
        """The loop or the function that binds a name, unless that is a statement of the file or of a group."""
        name, scope = text_of(use), use.parent
        while scope and name not in syntax.scope_of(scope):
            scope = scope.parent
        return None if scope is None or scope.id in self._group_blocks else scope

    def statements_holding(self, node: Node) -> list[Piece]:
        return [piece for piece in self.all if not piece.imported and not piece.call and syntax.holds(piece.node, node)]

    def our_name(self, expression: Node) -> str:
        """The export of 'fairtrial' that it starts with, under whatever name that was imported."""
        first, *rest = syntax.path_of(expression)
        imported = self.imports.get(first)
        if imported is None or imported.specifier != US:
            return ""
        return imported.name if imported.name not in (ANY, "default") else next(iter(rest), "")

    # Cutting

    def _add_statement(self, statement: Node) -> None:
        piece = Piece(statement, syntax.declared_by(statement), is_exported=statement.type == "export_statement")
        if piece.is_exported and not piece.declares:
            aliases = (field(each, "alias") or field(each, "name") for each in parts_of(parts_of(statement)[0]))
            piece.declares = {"default"} if field(statement, "value") else set(map(text_of, aliases))
        if piece.is_exported and any(child.type == "default" for child in statement.children):
            piece.declares.add("default")
        self.all.append(piece)
        # The walk is lazy, so it does not enter what has been cut off.
        for node in syntax.walk(statement, piece.nested):
            if node.type == "call_expression" and self.our_name(node) in _DECLARING:
                self._cut(node, piece)
        if piece.nested:
            inner = {name for node in syntax.walk(statement, piece.nested) for name in syntax.scope_of(node)}
            piece.encloses = inner - piece.declares
            piece.declares |= inner

    def _cut(self, call: Node, holder: Piece) -> None:
        maker, arguments = self.our_name(call), parts_of(field(call, "arguments"))
        for position, argument in enumerate(arguments):
            inner, is_last = syntax.bare(argument), position == len(arguments) - 1
            block = field(inner, "body") if inner.type in FUNCTIONS else None
            if maker == "group" and position and is_last and inner.type != "object":
                if block is None:
                    continue
                self._group_blocks.add(block.id)
                for statement in parts_of(block) if block.type == "statement_block" else [block]:
                    self._add_statement(statement)
            elif inner.type == "object":
                for member in parts_of(inner):
                    key = syntax.key_of(member)
                    self.all.append(Piece(member, call=call, option=snake_cased(key) if key else ANY))
            elif maker in ("evaluate", "group") and (position == 0 or is_last):
                self.all.append(Piece(argument, call=call, option="body" if position else "title"))
            else:
                self.all.append(Piece(argument, call=call, option=ANY))
            holder.nested.add(argument.id)

    # Effects

    def effect_of(self, piece: Piece) -> Effect:
        """Of loading it. One that keeps what an unknown function returns may have one."""
        if piece not in self._effects:
            self._effects[piece] = self._effect_of(piece)
        return self._effects[piece]

    def _effect_of(self, piece: Piece) -> Effect:
        if piece.imported:
            return "none" if piece.declares else "has"
        effect: Effect = "none"
        for node in syntax.walk(piece.node, piece.nested, enters=self._runs_at_once):
            if (changed := syntax.changed_by(node)) and syntax.path_of(changed)[0] not in piece.declares:
                return "has"
            if node.type == "decorator" or (node.type in syntax.CALLS and not self.is_harmless(node)):
                is_kept = piece.call is not None or piece.is_exported or syntax.declared_by(piece.node)
                if not is_kept:
                    return "has"
                effect = "may have"
        return effect

    def _runs_at_once(self, node: Node) -> bool:
        """A function does when it is called where it stands, or is handed to another than ours."""
        if node.type not in FUNCTIONS:
            return True
        parent = node.parent
        if parent and parent.type == "arguments" and parent.parent:
            return not self.our_name(parent.parent)
        return parent is not None and parent.type == "parenthesized_expression"

    def is_harmless(self, call: Node) -> bool:
        path = syntax.path_of(call)
        first, last, arguments = path[0], path[-1], syntax.arguments_of(call)
        if name := self.our_name(call):
            return name != "group" or len(arguments) < 2 or arguments[-1].type in (*FUNCTIONS, "object")
        if last in library.CALLING_BACK:
            return all(each.type in FUNCTIONS or text_of(each) in library.PURE_GLOBALS for each in arguments)
        if len(path) > 1 and last in library.READING_METHODS:
            return True
        if imported := self.imports.get(first):
            reads = library.is_files(imported.specifier) and (path[1:] or [imported.name])[-1] in library.READING_FILES
            return reads or library.is_stateless(imported.specifier)
        return first in library.PURE_GLOBALS and not self.declaring(first) and library.WITH_EFFECT.isdisjoint(path)


def _imports_of(statement: Node) -> Iterator[Piece]:
    """Also of `export ... from`. Each name is a piece, so that importing one more changes nothing for the others."""
    specifier = text_of(field(statement, "source")).strip("'\"")
    if any(child.type == "type" for child in statement.children):
        return
    is_export = statement.type == "export_statement"
    names: dict[str, str] = {}
    for node in syntax.walk(statement):
        if node.type in ("import_specifier", "export_specifier"):
            names[text_of(field(node, "alias") or field(node, "name"))] = text_of(field(node, "name"))
        elif node.type == "identifier" and node.parent and not node.parent.type.endswith("_specifier"):
            names[text_of(node)] = "default" if node.parent.type == "import_clause" else ANY
    if not names:
        yield Piece(statement, {ANY} if is_export else set(), imported=Imported(specifier, ANY))
    for local, name in names.items():
        yield Piece(statement, {local}, imported=Imported(specifier, name), is_exported=is_export)
