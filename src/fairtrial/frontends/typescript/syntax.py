"""Reads the syntax tree of TypeScript or JavaScript."""

from collections.abc import Callable, Collection, Iterator
from functools import cache

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

from fairtrial.core.trees import digest

FUNCTIONS = frozenset({"arrow_function", "function_expression", "generator_function", "method_definition"})
FUNCTIONS |= {"function_declaration", "generator_function_declaration"}
CALLS = ("call_expression", "new_expression")
VARIABLES = ("lexical_declaration", "variable_declaration")
_NAMED = {"function_declaration", "generator_function_declaration", "class_declaration", "abstract_class_declaration"}
_NAMED |= {"enum_declaration", "internal_module"}
_WITHOUT_MEANING = frozenset({"comment", "interface_declaration", "type_alias_declaration", "ambient_declaration"})
_WITHOUT_MEANING |= {"type_annotation", "type_arguments", "type_parameters", "function_signature", ";", "'", '"'}
_WRAPPERS = {"parenthesized_expression", "non_null_expression", "await_expression"}
_WRAPPERS |= {"as_expression", "satisfies_expression"}
_BLOCKS = ("statement_block", "switch_case", "switch_default", "for_statement")
Skipped = Collection[int]
"""The ids of nodes that are left out, with all below them."""


@cache
def _parser(has_markup: bool) -> Parser:
    grammars = tree_sitter_typescript
    return Parser(Language(grammars.language_tsx() if has_markup else grammars.language_typescript()))


def parse(source: bytes, path: str) -> Node:
    return _parser(not path.endswith("ts")).parse(source).root_node


def code_digest(source: bytes, path: str) -> str:
    root = parse(source, path)
    return digest(source if root.has_error else " ".join(words_of(root)))


def text_of(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def field(node: Node, name: str) -> Node | None:
    return node.child_by_field_name(name)


def parts_of(node: Node | None) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"] if node else []


def arguments_of(call: Node) -> list[Node]:
    return [bare(each) for each in parts_of(field(call, "arguments"))]


def callee_of(call: Node) -> Node:
    return field(call, "function") or field(call, "constructor") or call


def bare(node: Node) -> Node:
    """Without brackets, `await` and what only concerns types."""
    while node.type in _WRAPPERS and (inner := parts_of(node)):
        node = inner[0]
    return node


def holds(outer: Node, inner: Node) -> bool:
    return outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte


def walk(top: Node, skipped: Skipped = (), enters: Callable[[Node], bool] | None = None) -> Iterator[Node]:
    """The named nodes, in the order of the source."""
    pending = [top]
    while pending:
        node = pending.pop()
        if node.type not in _WITHOUT_MEANING and (node is top or node.id not in skipped):
            yield node
            if enters is None or enters(node):
                pending += reversed(node.named_children)


def words_of(top: Node, skipped: Skipped = ()) -> list[str]:
    """Equal for code that differs only in comments, layout, quotes and types."""
    words: list[str] = []
    pending: list[Node | None] = [top]
    while pending:
        node = pending.pop()
        if node is None:
            words.append(")")
        elif node.type in _WITHOUT_MEANING or (node is not top and node.id in skipped):
            continue
        elif node.child_count:
            words.append(f"({node.type}")
            children = node.children
            if len(children) > 2 and children[-2].type == "," and children[-3].type != ",":
                children = [*children[:-2], children[-1]]
            pending += [None, *reversed(children)]
        else:
            words.append(repr(node.text))
    return words


def path_of(node: Node) -> list[str]:
    """Of `a.b().c[d]`, the names a, b and c. The first is empty when it starts with no name."""
    names = []
    while True:
        node = bare(node)
        if node.type in CALLS:
            node = callee_of(node)
        elif node.type in ("member_expression", "subscript_expression") and (holder := field(node, "object")):
            names.append(text_of(field(node, "property")))
            node = holder
        else:
            return [text_of(node) if node.type in ("identifier", "import") else "", *reversed(names)]


def key_of(member: Node) -> str | None:
    """Of a member of an object. None for a spread or a computed key."""
    if member.type == "shorthand_property_identifier":
        return text_of(member)
    key = field(member, "key") or field(member, "name")
    return text_of(key).strip("'\"") if key and key.type in ("property_identifier", "string") else None


def bound_by(pattern: Node | None) -> set[str]:
    """The names that a pattern or a list of parameters binds."""
    names, pending = set(), [pattern]
    while pending:
        if (node := pending.pop()) is None:
            continue
        if node.type in ("identifier", "shorthand_property_identifier_pattern"):
            names.add(text_of(node))
        elif node.type == "pair_pattern":
            pending.append(field(node, "value"))
        elif inner := field(node, "pattern") or field(node, "left"):
            pending.append(inner)
        else:
            pending += node.named_children
    return names


def declared_by(statement: Node) -> set[str]:
    if statement.type in ("export_statement", "expression_statement"):
        inner = field(statement, "declaration") or next(iter(parts_of(statement)), None)
        return declared_by(inner) if inner else set()
    if statement.type in VARIABLES:
        return {name for each in parts_of(statement) for name in bound_by(field(each, "name"))}
    return {text_of(field(statement, "name"))} if statement.type in _NAMED else set()


def scope_of(node: Node) -> set[str]:
    """The names that it binds for what is inside it."""
    if node.type in FUNCTIONS or node.type == "catch_clause":
        own = {text_of(field(node, "name"))} if node.type == "function_expression" else set()
        return own | bound_by(field(node, "parameters") or field(node, "parameter"))
    if node.type == "for_in_statement":
        return bound_by(field(node, "left")) if field(node, "kind") else set()
    if node.type in _BLOCKS:
        return {name for each in node.named_children for name in declared_by(each)}
    return set()


def free_uses(top: Node, skipped: Skipped = ()) -> Iterator[Node]:
    """Each name in it that stands for something outside it."""
    pending: list[tuple[Node, frozenset[str]]] = [(top, frozenset())]
    while pending:
        node, bound = pending.pop()
        if node.type in _WITHOUT_MEANING or (node is not top and node.id in skipped):
            continue
        if node.type in ("identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern"):
            if text_of(node) not in bound:
                yield node
        else:
            bound = bound | own if (own := scope_of(node)) else bound
            pending += [(child, bound) for child in node.named_children]


def changed_by(node: Node) -> Node | None:
    """What an assignment, `++` or `delete` changes."""
    if node.type in ("assignment_expression", "augmented_assignment_expression"):
        return field(node, "left")
    is_delete = node.type == "unary_expression" and text_of(field(node, "operator")) == "delete"
    return field(node, "argument") if is_delete or node.type == "update_expression" else None


@cache
def returned_by(source: str) -> list[Node]:
    """The expressions, of the text of a function or of a method."""
    root = parse(f"({source})".encode(), ".js")
    if root.has_error:
        root = parse(f"({{{source}}})".encode(), ".js")
    body = next((field(node, "body") for node in walk(root) if node.type in FUNCTIONS), None)
    if body is None or body.type != "statement_block":
        return [body] if body else []
    own = walk(body, enters=lambda node: node.type not in FUNCTIONS)
    return [value for node in own if node.type == "return_statement" for value in parts_of(node)]
