"""The statements of a Python file that one option of an evaluation can depend on."""

import ast
import builtins
import sys
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

import msgspec

from fairtrial.core.trees import digest
from fairtrial.frontends.inputs import Slice, Wanted
from fairtrial.frontends.python.settings import setting_statements
from fairtrial.frontends.python.syntax import ASSIGNMENTS, FUNCTIONS, first_line, path_of, stored_in

_DECLARING = {"evaluate", "group", "Experiment", "Config", "Profile"}
_WITHOUT_EFFECT = {"Path", "TypeAdapter", "dataclass", "dataclasses", "dedent", "json", "partial", "pathlib", "re"}
_WITHOUT_EFFECT |= {
    "cache",
    "functools",
    "itertools",
    "lru_cache",
    "math",
    "csv",
    "textwrap",
    "tomllib",
    "typing",
    "yaml",
}
_WITHOUT_EFFECT |= set(dir(builtins)) - {"setattr", "delattr", "exec", "eval", "__import__", "globals", "vars"}
_PLAIN_BASES = {"BaseModel", "Enum", "StrEnum", "TypedDict", "NamedTuple", "Struct", "Protocol", *dir(builtins)}
_ANY_NAME = {"globals", "locals", "vars", "eval", "exec"}
_DISPLAYS = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp)


class _Unit(msgspec.Struct, eq=False):
    """A statement, or the head of a loop, a condition or a group."""

    parts: Sequence[ast.AST]
    parent: "_Unit | None"
    defines: set[str] = set()
    has_effect: bool = False
    """It may change something that no name of this file shows."""
    may_have_effect: bool = False
    """It keeps what an unknown function returns."""
    is_group: bool = False
    bodies: set[int] = set()


class _Text(msgspec.Struct):
    words: list[str] = []
    names: set[str] = set()
    imports: list[ast.Import | ast.ImportFrom] = []
    lines: list[range] = []
    """Of its calls."""


class Outline:
    def __init__(self, source: bytes, body_lines: Collection[int] = ()) -> None:
        self._tree, self._body_lines = ast.parse(source), body_lines
        self._ours, self._made_here, self._displays = _our_names(self._tree), set[str](), set[str]()
        self._units = list(self._flattened(self._tree.body, None))
        self._position = {unit: position for position, unit in enumerate(self._units)}
        self._defining: dict[str, list[_Unit]] = {}
        self._holding: dict[int, _Unit] = {}
        for unit in self._units:
            for name in unit.defines:
                self._defining.setdefault(name, []).append(unit)
            self._holding |= dict.fromkeys(unit.bodies, unit)
        self._texts: dict[tuple[_Unit, Wanted], _Text] = {}

    def slice(self, wanted: Wanted) -> Slice:
        roots = list(self._always_wanted)
        unit = self._holding.get(wanted.body_line)
        while unit:
            if unit.is_group or wanted.body_line in unit.bodies:
                roots.append(unit)
            unit = unit.parent
        return self._closure(roots, wanted)

    @cached_property
    def effects(self) -> Slice:
        """How loading it may change an evaluation that does not use it."""
        roots = [unit for unit in self._units if unit.has_effect]
        roots += [unit for unit in self._units if unit.may_have_effect and unit.defines.isdisjoint(self._used)]
        return self._closure(roots, Wanted(frozenset()))

    def settings_of(self, body_line: int) -> Slice:
        """What a body does to things outside it, apart from its checks."""
        if (holder := self._holding.get(body_line)) is None:
            return self._closure([], Wanted(frozenset()))
        functions = (node for part in holder.parts for node in ast.walk(part) if isinstance(node, FUNCTIONS))
        body = next(node for node in functions if first_line(node) == body_line)
        statements = setting_statements(body, self._is_harmless_call)
        unit = _Unit(statements, None)
        self._position[unit] = len(self._position)
        return self._closure([unit], Wanted(frozenset()))

    def _is_harmless_call(self, path: list[str]) -> bool:
        return path[0] not in self._displays and self._is_harmless(path)

    @cached_property
    def _always_wanted(self) -> list[_Unit]:
        wanted = []
        for unit in self._units:
            [first, *_] = unit.parts
            is_for_its_effect = isinstance(first, ast.Import | ast.ImportFrom) and unit.defines.isdisjoint(self._used)
            is_a_level = isinstance(first, ASSIGNMENTS) and self._declares(first.value)
            if unit.has_effect or unit.may_have_effect or is_a_level or (is_for_its_effect and _is_own(first)):
                wanted.append(unit)
        return wanted

    @cached_property
    def _used(self) -> set[str]:
        names = (node for node in ast.walk(self._tree) if isinstance(node, ast.Name))
        return {node.id for node in names if isinstance(node.ctx, ast.Load)}

    def _closure(self, roots: list[_Unit], wanted: Wanted) -> Slice:
        kept: dict[_Unit, _Text] = {}
        names: set[str] = set()
        pending = [*roots]
        while pending:
            unit = pending.pop()
            if unit in kept or not (text := self._text(unit, wanted)).words:
                continue
            kept[unit] = text
            if unit.parent:
                pending.append(unit.parent)
            for name in text.names - names:
                pending += self._units if name in _ANY_NAME else self._defining.get(name, self._defining.get("*", []))
            names |= text.names
        texts = [kept[unit] for unit in sorted(kept, key=self._position.__getitem__)]
        words = [word for text in texts for word in text.words]
        imports = [each for text in texts for each in text.imports]
        return Slice(
            digest(" ".join(words)) if words else "", imports, names, [lines for text in texts for lines in text.lines]
        )

    # The text of a statement, without what is not wanted

    def _text(self, unit: _Unit, wanted: Wanted) -> _Text:
        if wanted.body_line not in unit.bodies:
            wanted = Wanted(wanted.options)
        if (unit, wanted) not in self._texts:
            text = self._texts[unit, wanted] = _Text()
            for part in unit.parts:
                self._write(part, wanted, text)
        return self._texts[unit, wanted]

    def _write(self, node: object, wanted: Wanted, text: _Text) -> None:
        if isinstance(node, list):
            for each in node:
                self._write(each, wanted, text)
        elif not isinstance(node, ast.AST):
            text.words.append(repr(node))
        elif isinstance(node, FUNCTIONS) and first_line(node) in self._body_lines:
            if first_line(node) == wanted.body_line:
                self._write(node.decorator_list, wanted, text)
                if wanted.with_body:
                    self._write([node.args, node.body], wanted, text)
        elif isinstance(node, ast.Call) and self._declares(node):
            self._write([each for each in node.keywords if each.arg in wanted.options or not each.arg], wanted, text)
        elif isinstance(node, ASSIGNMENTS) and self._declares(node.value):
            self._write(node.value, wanted, text)
        else:
            if isinstance(node, ast.Name):
                text.names.add(node.id)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                text.imports.append(node)
            elif isinstance(node, ast.Call | ast.With):
                text.lines.append(range(node.lineno, (node.end_lineno or node.lineno) + 1))
            text.words.append(f"{type(node).__name__}(")
            for name, value in ast.iter_fields(node):
                text.words.append(name)
                self._write(value, wanted, text)
            text.words.append(")")

    def _declares(self, node: ast.AST | None) -> bool:
        if not isinstance(node, ast.Call):
            return False
        path = path_of(node.func)
        if path[0] == "fairtrial":
            return len(path) > 1 and path[1] in _DECLARING
        return path[0] in _DECLARING and path[0] in self._ours

    # What each statement is

    def _flattened(self, statements: list[ast.stmt], parent: _Unit | None) -> Iterator[_Unit]:
        for node in statements:
            if isinstance(node, ast.Import | ast.ImportFrom):
                yield from _one_for_each_name(node, parent)
            elif isinstance(node, ast.For):
                yield (head := _Unit([node.iter, node.target], parent, stored_in(node.target)))
                yield from self._flattened(node.body + node.orelse, head)
            elif isinstance(node, ast.If):
                if ast.unparse(node.test) != "__name__ == '__main__'":
                    yield (head := _Unit([node.test], parent))
                    yield from self._flattened(node.body, head)
                    yield (head := _Unit([node.test, ast.Not()], parent))
                    yield from self._flattened(node.orelse, head)
            elif isinstance(node, ast.With) and all(self._declares(item.context_expr) for item in node.items):
                # A group with no wanted option has no text, so what is in it answers to the loop around it too.
                head = _Unit([*(item.context_expr for item in node.items), ast.Pass()], parent, is_group=True)
                yield head
                yield from self._flattened(node.body, head)
            else:
                yield self._statement(node, parent)

    def _statement(self, node: ast.stmt, parent: _Unit | None) -> _Unit:
        functions = (each for each in ast.walk(node) if isinstance(each, FUNCTIONS))
        unit = _Unit([node], parent, bodies={line for line in map(first_line, functions) if line in self._body_lines})
        if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            unit.defines = {node.name}
            if first_line(node) not in self._body_lines:
                for decorator in node.decorator_list:
                    self._note_change(unit, path_of(decorator))
            # A base class may keep a list of its subclasses.
            if any(path_of(base)[-1] not in _PLAIN_BASES for base in getattr(node, "bases", ())):
                unit.may_have_effect = True
        elif isinstance(node, ASSIGNMENTS):
            self._note_assignment(unit, node)
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            self._note_change(unit, path_of(node.value))
            # As in `evaluate("name", agent=...)(body)`.
            unit.may_have_effect |= any(map(self._declares, ast.walk(node)))
        elif isinstance(node, ast.With) and self._only_reads(node):
            unit.defines = stored_in(node)
        elif not isinstance(node, ast.Expr | ast.Pass | ast.Assert):
            unit.defines, unit.has_effect = stored_in(node), True
        return unit

    def _only_reads(self, node: ast.With) -> bool:
        """As in `with open(path) as file: cases = json.load(file)`."""
        targets = (each.targets if isinstance(each, ast.Assign) else [None] for each in node.body)
        if not all(isinstance(target, ast.Name) for each in targets for target in each):
            return False
        calls = (path_of(each) for each in ast.walk(node) if isinstance(each, ast.Call))
        return all(self._is_harmless(path) or path[-1] in ("read", "readlines") for path in calls)

    def _note_assignment(self, unit: _Unit, node: ast.Assign | ast.AnnAssign | ast.AugAssign) -> None:
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            if isinstance(target, ast.Attribute | ast.Subscript):
                self._note_change(unit, path_of(target), is_call=False)
            else:
                unit.defines |= stored_in(target)
        if isinstance(node.value, _DISPLAYS):
            self._displays |= unit.defines
        elif isinstance(node.value, ast.Call) and path_of(node.value)[-1][:1].isupper():
            self._made_here |= unit.defines
        if node.value and not self._declares(node.value):
            calls = (each for each in ast.walk(node.value) if isinstance(each, ast.Call))
            unit.may_have_effect = not all(self._is_harmless(path_of(call)) for call in calls)

    def _note_change(self, unit: _Unit, path: list[str], is_call: bool = True) -> None:
        """A call or an assignment that is made for what it does to the object at the start of this path."""
        if path[0] in self._displays:
            unit.defines.add(path[0])
        elif path[0] in self._made_here:
            unit.defines.add(path[0])
            unit.may_have_effect = True
        elif not (is_call and self._is_harmless(path)):
            unit.has_effect = True

    def _is_harmless(self, path: list[str]) -> bool:
        is_reading = path[-1] in ("read_text", "read_bytes", "format", "join", "split", "splitlines", "strip", "extend")
        is_known = path[0] in _WITHOUT_EFFECT or path[0] in self._ours or path[0] in self._displays
        return is_known or not path[0] or (is_reading and path[0] in self._made_here)


def _one_for_each_name(node: ast.Import | ast.ImportFrom, parent: _Unit | None) -> Iterator[_Unit]:
    for alias in node.names:
        alone = (
            ast.Import([alias]) if isinstance(node, ast.Import) else ast.ImportFrom(node.module, [alias], node.level)
        )
        yield _Unit([alone], parent, {alias.asname or alias.name.partition(".")[0]})


def _is_own(node: ast.AST) -> bool:
    """Not of the standard library, whose imports change nothing."""
    if isinstance(node, ast.ImportFrom):
        top = "" if node.level else str(node.module).partition(".")[0]
    else:
        top = node.names[0].name.partition(".")[0] if isinstance(node, ast.Import) else ""
    return top not in sys.stdlib_module_names and top not in ("fairtrial", "evals")


def _our_names(tree: ast.Module) -> set[str]:
    """An application may have a Config too."""
    ours = {"fairtrial"}
    for node in tree.body:
        if isinstance(node, ast.ImportFrom) and (node.module or "").partition(".")[0] == "fairtrial":
            for alias in node.names:
                if alias.name == "*":
                    ours.update(getattr(sys.modules.get(str(node.module)), "__all__", ()))
                elif not alias.asname:
                    ours.add(alias.name)
        elif isinstance(node, ast.ImportFrom):
            ours -= {alias.asname or alias.name for alias in node.names}
        elif isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            ours.discard(node.name)
    return ours
