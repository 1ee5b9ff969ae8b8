"""Mistakes in pytest's `parametrize` that a test file shows by itself, whatever the project's code gives."""

import ast
import re

from fairtrial.grading.skips import parse

_OF_A_NAME = re.compile(
    r"(?:uses no (?:argument|fixture)|already takes an argument|duplicate(?: parametrization of)?) '(\w+)'"
)
_OF_A_LENGTH = re.compile(r"the number of names|different number of ids|has no len\(\)")


def bad_parameters(text: str, message: str) -> str | None:
    """What is wrong, if that is what pytest's `message` complains of."""
    of_a_name = _OF_A_NAME.search(message)
    if not of_a_name and not _OF_A_LENGTH.search(message):
        return None
    tree = parse(text)
    for call in ast.walk(tree):
        if not isinstance(call, ast.Call) or not ast.unparse(call.func).endswith("parametrize"):
            continue
        given = dict(zip(("argnames", "argvalues"), call.args, strict=False))
        given |= {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
        names = _names(given.get("argnames"), tree)
        if of_a_name:
            fault = of_a_name[0] if of_a_name[1] in names else None
        else:
            fault = _wrong_length(names, _items(given.get("argvalues"), tree), _items(given.get("ids"), tree))
        if fault:
            return f"has a mistake in the `parametrize` at line {call.lineno}: {fault}."
    return None


def _wrong_length(names: list[str], rows: list[ast.expr], ids: list[ast.expr]) -> str | None:
    if rows and ids and len(rows) != len(ids):
        return f"the number of ids is {len(ids)}, and that of cases {len(rows)}"
    for row in rows if names else ():
        if isinstance(row, ast.Call) and ast.unparse(row.func) in ("pytest.param", "param"):
            values = row.args
        elif isinstance(row, ast.Tuple | ast.List) and len(names) > 1:
            values = row.elts
        elif isinstance(row, ast.Constant) and not isinstance(row.value, str | bytes):
            values = [row]
        else:
            continue
        if len(values) != len(names) and not any(isinstance(value, ast.Starred) for value in values):
            return f"the values {ast.unparse(row)} do not fit the names {', '.join(names)}"
    return None


def _names(node: ast.expr | None, tree: ast.AST) -> list[str]:
    if isinstance(node, ast.Constant):
        return re.findall(r"\w+", str(node.value))
    items = _items(node, tree)
    names = [str(item.value) for item in items if isinstance(item, ast.Constant)]
    return names if len(names) == len(items) else []


def _items(node: ast.expr | None, tree: ast.AST) -> list[ast.expr]:
    """Of a list that is written out, there or in the one assignment to its name. Otherwise none."""
    if isinstance(node, ast.Name):
        assignments = [each for each in ast.walk(tree) if isinstance(each, ast.Assign)]
        values = [each.value for each in assignments if node.id in map(ast.unparse, each.targets)]
        node = values[0] if len(values) == 1 else None
    if isinstance(node, ast.Tuple | ast.List) and not any(isinstance(item, ast.Starred) for item in node.elts):
        return node.elts
    return []
