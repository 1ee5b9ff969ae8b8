"""One of the user's modules that Node has compiled."""

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property

from fairtrial.frontends.typescript import syntax
from fairtrial.frontends.typescript.pieces import Pieces
from fairtrial.frontends.typescript.slices import Outline


class TypeScriptFile:
    def __init__(self, path: str, source: bytes, resolved: Mapping[str, str]) -> None:
        self.path, self.source = path, source
        self.resolved = resolved
        """By specifier, the file that an import has led to."""
        self.has_experiment = False

    @cached_property
    def pieces(self) -> Pieces:
        return Pieces(syntax.parse(self.source, self.path))

    @cached_property
    def may_import_any(self) -> bool:
        """Node tells of an import only as it happens, and never of a `require`."""
        if b"import(" not in self.source and b"require(" not in self.source:
            return False
        lazy = (specifier for piece in self.pieces.all if not piece.imported for specifier in piece.specifiers)
        return any(specifier not in self.resolved for specifier in lazy)

    def outline(self, body_lines: Collection[int]) -> Outline:
        return Outline(self.pieces)

    def imports(self, only: Iterable[str] | None = None) -> set[str]:
        return {self.resolved[each] for each in (self.resolved if only is None else only) if each in self.resolved}

    def text_outside_bodies(self, body_lines: Collection[int]) -> bytes:
        text = self.source
        for piece in reversed(self.pieces.all) if body_lines else ():
            if piece.option == "body":
                text = text[: piece.node.start_byte] + text[piece.node.end_byte :]
        return text
