"""The statements by which a body may change something outside it, as in `app.SETTINGS["model"] = "big"`."""

import ast
import sys
from collections.abc import Callable

from fairtrial.frontends.python.syntax import ASSIGNMENTS, Function, path_of, stored_in

IsHarmless = Callable[[list[str]], bool]
_OF_THE_PROCESS = {"environ", "putenv", "unsetenv", "chdir"}


def setting_statements(body: Function, is_harmless: IsHarmless) -> list[ast.stmt]:
    """With the assignments that they take their values from."""
    statements = [node for node in ast.walk(body) if isinstance(node, (*ASSIGNMENTS, ast.Expr, ast.Delete))]
    assignments = [node for node in statements if isinstance(node, ASSIGNMENTS)]
    own, first_turn = _own_names(body), _first_turn(body)
    kept: list[ast.stmt] = []
    pending: list[ast.stmt] = []
    for node in statements:
        # A call after the first turn is taken to be a check.
        if _stores_outside(node, own) or (node.lineno < first_turn and _calls_outside(node, own, is_harmless)):
            pending.append(node)
    while pending:
        if (statement := pending.pop()) not in kept:
            kept.append(statement)
            used = {each.id for each in ast.walk(statement) if isinstance(each, ast.Name)}
            pending += [each for each in assignments if stored_in(each) & used]
    return kept


def _own_names(body: Function) -> set[str]:
    """Its parameters and variables, but for those that are only another name for something outside it."""
    own = stored_in(body) | {each.arg for each in body.args.args} | {""}
    for node in ast.walk(body):
        if isinstance(node, ast.Global | ast.Nonlocal):
            own -= set(node.names)
    aliases: set[str] = set()
    for node in ast.walk(body):
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Name | ast.Attribute | ast.Subscript):
            if path_of(node.value)[0] not in own:
                aliases |= stored_in(node)
    return own - aliases


def _first_turn(body: Function) -> int:
    calls = (node for node in ast.walk(body) if isinstance(node, ast.Call))
    return min((call.lineno for call in calls if path_of(call.func)[-1] == "send"), default=sys.maxsize)


def _stores_outside(statement: ast.stmt, own: set[str]) -> bool:
    for node in ast.walk(statement):
        is_target = isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
        if is_target and path_of(node)[0] not in own:
            return True
    return False


def _calls_outside(statement: ast.stmt, own: set[str], is_harmless: IsHarmless) -> bool:
    for path in (path_of(node) for node in ast.walk(statement) if isinstance(node, ast.Call)):
        is_about_files = path[0] == "os" and _OF_THE_PROCESS.isdisjoint(path)
        if path[0] not in own and not is_harmless(path) and not is_about_files:
            return True
    return False
