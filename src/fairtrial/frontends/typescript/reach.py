"""What a function of a declaration can reach, found by following the names in its source."""

import re
from collections.abc import Iterable, Mapping

from tree_sitter import Node

from fairtrial.core.trees import digest
from fairtrial.frontends.inputs import Reach
from fairtrial.frontends.typescript import library, syntax
from fairtrial.frontends.typescript.kept import Kept
from fairtrial.frontends.typescript.modules import TypeScriptFile
from fairtrial.frontends.typescript.pieces import ANY, US, Imported, Piece
from fairtrial.frontends.typescript.slices import lines_of
from fairtrial.frontends.typescript.spelling import snake_cased
from fairtrial.frontends.typescript.syntax import FUNCTIONS, field, parts_of, text_of

_UNCHANGING = {"string", "template_string", "number", "regex", "true", "false", "null", "undefined", *FUNCTIONS}
_GIVEN_TO_THE_AGENT = ("cases", "flags", "params")
_CALLING_IT = ("", "call", "apply", "bind", "name")
_PLAIN_TYPE = re.compile(r""": ?((string|number|boolean|undefined|RegExp|'[^']*'|"[^"]*")[ |]*)+""")
_OF_THEIR_PARTS = ("binary_expression", "unary_expression", "ternary_expression")


def reach_of(kept: Kept, files: Mapping[str, TypeScriptFile]) -> Reach:
    file = files.get(kept.place.file)
    if file is None:
        return Reach(code=digest(kept.text), is_open=True, stateful="code that is not the project's TypeScript")
    walk = _Walk(files, files.get(kept.loaded_in))
    nodes = _nodes_of(file, kept.place.line, kept.option)
    if not nodes or file.pieces.root.has_error:
        walk.note_state(f"code in {file.path.rpartition('/')[2]} that cannot be followed")
        walk.words.append(text_of(file.pieces.root))
    for node in nodes:
        walk.visit(file, node)
    walk.finish()
    if kept.option in _GIVEN_TO_THE_AGENT and not kept.is_a_regex:
        walk.note_state(f"an object or a function in its {kept.option}")
    if kept.option == "check" and repr(b"state") in walk.words:
        walk.note_state("ctx.state")
    walk.reach.code = digest(" ".join(walk.words))
    return walk.reach


def _nodes_of(file: TypeScriptFile, line: int, option: str) -> list[Node]:
    """The arguments that may hold it, of the declarations on that line."""

    def is_there(node: Node) -> bool:
        return node.type in syntax.CALLS and bool(file.pieces.our_name(node)) and line in lines_of(node)

    def may_hold_it(node: Node) -> bool:
        return node.start_point[0] < line <= node.end_point[0] + 1 and not is_there(node)

    nodes = []
    for call in filter(is_there, syntax.walk(file.pieces.root, enters=may_hold_it)):
        arguments = syntax.arguments_of(call)
        if not option and file.pieces.our_name(call) == "evaluate":
            arguments = arguments[-1:]
        for argument in arguments:
            if argument.type == "object":
                keys = ((member, syntax.key_of(member)) for member in parts_of(argument))
                # Another declaration may stand inside this one on the same line.
                has_inner = option and any(map(is_there, syntax.walk(argument)))
                nodes += [each for each, key in keys if option and (not key or snake_cased(key) == option or has_inner)]
            elif argument.type not in ("string", "template_string"):
                nodes.append(argument)
    return nodes


class _Walk:
    def __init__(self, files: Mapping[str, TypeScriptFile], loaded_in: TypeScriptFile | None) -> None:
        self.reach = Reach()
        self.words: list[str] = []
        self._files, self._loaded_in = files, loaded_in
        self._seen: set[Piece] = set()
        self._pending: list[tuple[TypeScriptFile, Piece]] = []

    def note_state(self, name: str) -> None:
        self.reach.is_open = True
        self.reach.stateful = self.reach.stateful or name

    def _note_values(self) -> None:
        """It uses some that its source does not show, as each evaluation of a loop does."""
        self.reach.is_open, self.reach.values = True, "unknown"

    def visit(self, file: TypeScriptFile, node: Node, nested: syntax.Skipped = ()) -> None:
        self.words += syntax.words_of(node, nested)
        for use in syntax.free_uses(node, nested):
            name = text_of(use)
            if scope := file.pieces.inner_scope_of(use):
                self._enclosed(file, scope, name)
                continue
            declaring = [piece for piece in file.pieces.declaring(name) if name not in piece.encloses]
            if not declaring:
                self._global(use)
            for piece in declaring:
                self._use(file, piece, name, _member_of(use))
        if any(each.type == "import" for each in syntax.walk(node, nested)):
            self.note_state("import()")

    def finish(self) -> None:
        while self._pending:
            file, piece = self._pending.pop()
            self.visit(file, piece.node, piece.nested)

    def _follow(self, file: TypeScriptFile, pieces: Iterable[Piece]) -> None:
        for piece in pieces:
            if piece not in self._seen:
                self._seen.add(piece)
                self._pending.append((file, piece))

    def _use(self, file: TypeScriptFile, piece: Piece, name: str, member: str = "") -> None:
        if piece.imported:
            return self._import(file, piece.imported, member)
        is_code = bool(syntax.declared_by(piece.node)) and _is_code(piece)
        # A function or a class is an object too, on which a count may be kept.
        if _can_change(file, piece) or (is_code and member not in _CALLING_IT):
            self.reach.bindings.add((file.path, name))
        if self.reach.bindings or file.pieces.effect_of(piece) != "none":
            self.reach.is_open = True
        self._follow(file, [piece])

    def _enclosed(self, file: TypeScriptFile, scope: Node, name: str) -> None:
        """A variable of a loop, or of a helper that makes declarations."""
        self._note_values()
        if _is_plain_in(scope, name):
            return
        self.reach.bindings.add((file.path, name))
        holders = file.pieces.statements_holding(scope)
        self._follow(file, holders)
        helpers = {each for piece in holders for each in piece.declares - piece.encloses}
        if helpers and (eval_file := self._loaded_in):
            # The helper may be given the body itself.
            for piece in eval_file.pieces.all:
                may_call_it = eval_file is not file or not piece.uses.isdisjoint(helpers)
                if may_call_it and not piece.imported and eval_file.pieces.effect_of(piece) != "none":
                    self._follow(eval_file, [piece])

    def _import(self, file: TypeScriptFile, imported: Imported, member: str) -> None:
        specifier, name = imported.specifier, imported.name
        self.words += [specifier, name]
        if specifier == US:
            if "loadCases" in (name, member):
                self._note_values()
            return
        self.reach.is_open |= "assert" not in specifier
        path = file.resolved.get(specifier, "")
        if module := self._files.get(path):
            self._export(module, *((member, "") if name == ANY else (name, member)))
        elif path.endswith(".json"):
            self.reach.bindings.add((path, name))
        elif library.is_files(specifier):
            self._files_function(member if name in (ANY, "default", "promises") else name)
        elif not library.is_stateless(specifier) or not library.SETTING_A_PACKAGE.isdisjoint([name, member]):
            self.note_state(specifier)

    def _export(self, module: TypeScriptFile, name: str, member: str) -> None:
        if module.pieces.root.has_error:
            self.note_state(f"code in {module.path.rpartition('/')[2]} that cannot be followed")
        exported = [piece for piece in module.pieces.all if piece.is_exported or ANY in piece.declares]
        named = [piece for piece in exported if name in piece.declares]
        for piece in named or [piece for piece in exported if not name or ANY in piece.declares]:
            if piece.imported and piece in self._seen:
                continue
            if piece.imported:
                self._seen.add(piece)
            for each in piece.declares if not named else [name]:
                self._use(module, piece, each, name if ANY in piece.declares else member)

    def _files_function(self, name: str) -> None:
        if name in library.LOOKING_AT_FILES:
            self.reach.looks = self.reach.looks or name
        elif name not in library.READING_FILES or name == "promises":
            self.note_state(f"fs.{name}" if name else "fs")

    def _global(self, use: Node) -> None:
        name, member = text_of(use), _member_of(use)
        is_the_date = name == "Date" and use.parent is not None and use.parent.type in syntax.CALLS
        if (member in library.CLOCKS and name in ("Date", "performance", "process")) or (
            is_the_date and use.parent and not syntax.arguments_of(use.parent)
        ):
            self.reach.clock = self.reach.clock or (f"{name}.{member}" if member else "new Date()")
        elif name == "process" and member in ("env", "cwd", "platform") and not _is_changed(use):
            self.reach.is_open = True
        elif name not in library.PURE_GLOBALS or _is_changed(use):
            self.note_state(name)


def _member_of(use: Node) -> str:
    """Of the `fs` in `fs.promises.readFile`, that last name."""
    holder, member = use, ""
    while holder.parent and syntax.bare(holder.parent) == use:
        holder = holder.parent
    if holder.parent and holder.parent.type == "arguments" and _is_reflective(holder.parent.parent):
        return ANY
    while holder.parent and holder.parent.type == "member_expression" and member in ("", "promises"):
        holder = holder.parent
        member = text_of(field(holder, "property"))
    return member


def _is_reflective(call: Node | None) -> bool:
    return call is not None and syntax.path_of(call)[0] in ("Object", "Reflect")


def _is_changed(use: Node) -> bool:
    """Or handed as a whole to a function, which may change it."""
    node = use
    while node.parent and node.parent.type in ("member_expression", "subscript_expression"):
        node = node.parent
    if node.parent is None:
        return False
    return syntax.changed_by(node.parent) == node or (
        text_of(node) == "process.env" and node.parent.type == "arguments"
    )


def _can_change(file: TypeScriptFile, piece: Piece) -> bool:
    statement = field(piece.node, "declaration") or field(piece.node, "value") or piece.node
    if statement.type in syntax.VARIABLES:
        values = [field(each, "value") for each in parts_of(statement)]
        return not text_of(statement).startswith("const") or not all(_is_unchanging(file, each) for each in values)
    if "class" in statement.type:
        return any(child.type == "static" for node in syntax.walk(statement) for child in node.children)
    is_a_value = field(piece.node, "value") is not None
    return not _is_unchanging(file, statement) if is_a_value else statement.type == "internal_module"


def _is_code(piece: Piece) -> bool:
    statement = field(piece.node, "declaration") or piece.node
    values = (
        [field(each, "value") for each in parts_of(statement)] if statement.type in syntax.VARIABLES else [statement]
    )
    return any(each and (syntax.bare(each).type in FUNCTIONS or "class" in each.type) for each in values)


def _is_plain_in(scope: Node, name: str) -> bool:
    """Whether it is text or a number, by its declared type or by the list that a loop takes it from."""
    if scope.type == "for_in_statement":
        items = field(scope, "right")
        is_whole = field(scope, "left") is not None and text_of(field(scope, "left")) == name
        rows = parts_of(syntax.bare(items)) if items and syntax.bare(items).type == "array" else []
        values = rows if is_whole else [each for row in rows for each in parts_of(row)]
        return bool(values) and all((field(each, "value") or each).type in _UNCHANGING - FUNCTIONS for each in values)
    for parameter in parts_of(field(scope, "parameters")):
        if text_of(field(parameter, "pattern")) == name:
            is_assigned = re.search(rf"\b{re.escape(name)} ?(\+\+|--|[-+]?=[^=>])", text_of(field(scope, "body")))
            return not is_assigned and _PLAIN_TYPE.fullmatch(text_of(field(parameter, "type"))) is not None
    return False


def _is_literal(value: Node) -> bool:
    """`as const` freezes only what is written out. A cast or an empty list inside it is there to be filled."""
    if value.type == "pair":
        return all(map(_is_literal, parts_of(value)[1:]))
    if value.type in ("array", "object"):
        return bool(parts_of(value)) and all(map(_is_literal, parts_of(value)))
    return value.type in _UNCHANGING or value.type == "unary_expression"


def _is_unchanging(file: TypeScriptFile, value: Node | None) -> bool:
    if value is None:
        return False
    if text_of(value).endswith("as const"):
        return _is_literal(syntax.bare(value))
    value = syntax.bare(value)
    path = syntax.path_of(value)
    if value.type in _OF_THEIR_PARTS:
        return all(_is_unchanging(file, each) for each in parts_of(value))
    if value.type != "call_expression":
        return value.type in _UNCHANGING or (path[:2] == ["process", "env"] and len(path) > 2)
    imported = file.pieces.imports.get(path[0])
    if imported and imported.specifier == US:
        return file.pieces.our_name(value) != "loadCases"
    is_a_schema = imported is not None and imported.specifier.startswith(("zod", "valibot", "arktype", "node:path"))
    return is_a_schema or path[-1] in library.GIVING_TEXT or path in (["Number"], ["String"])
