"""The pieces of a TypeScript file that one option of an evaluation can depend on."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from tree_sitter import Node

from fairtrial.core.trees import digest
from fairtrial.frontends.inputs import Slice, Wanted
from fairtrial.frontends.typescript import library, syntax
from fairtrial.frontends.typescript.pieces import ANY, US, Piece, Pieces
from fairtrial.frontends.typescript.spelling import snake_cased
from fairtrial.frontends.typescript.syntax import FUNCTIONS, text_of


class Outline:
    def __init__(self, pieces: Pieces) -> None:
        self._pieces = pieces
        self._position = {piece: position for position, piece in enumerate(pieces.all)}
        self._of_evaluations: dict[int, list[Piece]] = {}
        self._of_levels: list[Piece] = []
        for piece in pieces.all:
            if piece.call and pieces.our_name(piece.call) == "evaluate":
                for line in lines_of(piece.call):
                    self._of_evaluations.setdefault(line, []).append(piece)
            elif piece.call:
                self._of_levels.append(piece)

    def slice(self, wanted: Wanted) -> Slice:
        own = self._of_evaluations.get(wanted.body_line, [])
        # The line of an evaluation that is not found may be that of any.
        if wanted.body_line and not own:
            own = [piece for pieces in self._of_evaluations.values() for piece in pieces]
        options = {*wanted.options, ANY, *(["body"] if wanted.with_body else [])}
        calls = {piece.call for piece in own if piece.call}
        levels = [piece for piece in self._of_levels if piece.option in options and self._may_apply(piece, calls)]
        return self._closure([*self._always_wanted, *levels, *(piece for piece in own if piece.option in options)])

    def _may_apply(self, piece: Piece, evaluations: set[Node]) -> bool:
        """A group does not to an evaluation that is plainly declared outside it."""
        group = piece.call
        if group is None or self._pieces.our_name(group) != "group" or not evaluations:
            return True
        return any(syntax.holds(group, each) or self._is_in_a_helper(each) for each in evaluations)

    def _is_in_a_helper(self, call: Node) -> bool:
        node = call.parent
        while node:
            if node.type in FUNCTIONS and not (node.parent and node.parent.type == "arguments"):
                return True
            node = node.parent
        return False

    @cached_property
    def _always_wanted(self) -> list[Piece]:
        effects = ((piece, self._pieces.effect_of(piece)) for piece in self._pieces.all)
        return [piece for piece, effect in effects if effect == "has" or (effect == "may have" and not piece.call)]

    @cached_property
    def effects(self) -> Slice:
        used = {name for piece in self._pieces.all for name in piece.uses - piece.declares}
        roots = []
        for piece in self._always_wanted:
            is_for_its_value = self._pieces.effect_of(piece) != "has" and (piece.is_exported or piece.declares & used)
            # As in `const user = createUser()`, where the application keeps what it has made.
            if not is_for_its_value or not all(map(_keeps_nothing, self._closure([piece]).imports)):
                roots.append(piece)
        return self._closure(roots)

    def settings_of(self, body_line: int) -> Slice:
        bodies = [piece for piece in self._of_evaluations.get(body_line, []) if piece.option == "body"]
        return self._closure(body for body in bodies if self._may_set(body))

    def _may_set(self, body: Piece) -> bool:
        if syntax.bare(body.node).type not in FUNCTIONS:
            return True
        for node in syntax.walk(body.node):
            if (changed := syntax.changed_by(node)) and syntax.path_of(changed)[0] in body.uses:
                return True
            if node.type == "call_expression" and syntax.path_of(node)[0] in body.uses:
                if not self._pieces.is_harmless(node):
                    return True
        return False

    def _closure(self, roots: Iterable[Piece]) -> Slice:
        if self._pieces.root.has_error:
            # The grammar does not know all of its syntax, so no part can be told from the rest.
            everything = self._pieces.all
            return Slice(digest(text_of(self._pieces.root)), _specifiers(everything), self._names(everything))
        kept, pending = set(), list(roots)
        while pending:
            if (piece := pending.pop()) not in kept:
                kept.add(piece)
                pending += [each for name in piece.uses for each in self._pieces.declaring(name)]
        ordered = sorted(kept, key=self._position.__getitem__)
        # Modules load in the order of their imports, and one may prepare for the next. That of the names is nothing.
        imports = [each for each in dict.fromkeys(_specifiers(ordered)) if not _keeps_nothing(each)]
        imports += sorted(" ".join(piece.words) for piece in ordered if piece.imported)
        words = [*imports, *(word for piece in ordered if not piece.imported for word in piece.words)]
        return Slice(digest(" ".join(words)) if words else "", _specifiers(ordered), self._names(ordered))

    def _names(self, pieces: Iterable[Piece]) -> set[str]:
        """Ours also as Python spells them."""
        names = set()
        for piece in pieces:
            names |= piece.uses | piece.declares
            if piece.imported and piece.imported.specifier == US:
                names.add(snake_cased(piece.imported.name))
        return names


def _keeps_nothing(specifier: str) -> bool:
    return specifier == US or library.is_stateless(specifier) or library.is_files(specifier)


def _specifiers(pieces: Iterable[Piece]) -> list[str]:
    return [specifier for piece in pieces for specifier in piece.specifiers]


def lines_of(call: Node) -> Iterator[int]:
    """Those that a stack may give for it."""
    arguments = syntax.field(call, "arguments") or call
    return iter(range(call.start_point[0] + 1, arguments.start_point[0] + 2))
