"""Makes a plain `assert` count when it passes, and show both sides when it fails."""

import ast
import sys
import traceback
from types import CodeType, CoroutineType

from fairtrial.authoring.ledger import Ledger, current_ledger
from fairtrial.core.callers import Place, is_users
from fairtrial.core.values import described

# No Python source can spell these names, so they clash with none.
_PASSED, _AWAITED, _LEFT, _RIGHT = "@assert_passed", "@awaited", "@left", "@right"


def compile_with_asserts(source: bytes, file: str, keep_sides: bool) -> CodeType:
    """`keep_sides` adds two hidden locals to a function, so it is for evaluations and not the application."""
    tree = _Rewriter(keep_sides).visit(ast.parse(source, file)) if b"assert" in source else source
    # Under `python -O` the asserts would vanish, and every attempt would pass.
    return compile(tree, file, "exec", dont_inherit=True, optimize=0)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, keep_sides: bool) -> None:
        self._keep_sides = keep_sides

    def generic_visit(self, node: ast.AST) -> ast.AST:
        return node if isinstance(node, ast.expr) else super().generic_visit(node)

    def visit_Assert(self, node: ast.Assert) -> list[ast.AST]:
        passed = ast.Expr(ast.Call(ast.Name(_PASSED, ast.Load()), [ast.Constant(ast.unparse(node.test))], []))
        if self._keep_sides and _has_sides(node.test):
            assert isinstance(node.test, ast.Compare)
            node.test.left = ast.NamedExpr(ast.Name(_LEFT, ast.Store()), node.test.left)
            node.test.comparators = [ast.NamedExpr(ast.Name(_RIGHT, ast.Store()), node.test.comparators[0])]
        elif isinstance(node.test, ast.Await | ast.Call | ast.Name):
            node.test = ast.Call(ast.Name(_AWAITED, ast.Load()), [node.test], [])
            if self._keep_sides:
                node.test = ast.NamedExpr(ast.Name(_LEFT, ast.Store()), node.test)
        return [ast.fix_missing_locations(each) for each in (node, ast.copy_location(passed, node))]


def _has_sides(test: ast.expr) -> bool:
    return isinstance(test, ast.Compare) and len(test.ops) == 1


def _awaited(value: object) -> object:
    """A coroutine is always true, so `assert c.exec(...)` would pass whatever the command did."""
    if isinstance(value, CoroutineType) and current_ledger.get():
        value.close()
        raise AssertionError("the value is a coroutine: an `await` is missing")
    return value


def _assert_passed(text: str) -> None:
    if ledger := current_ledger.get():
        frame = sys._getframe(1)
        ledger.add("assert", text, Place(frame.f_code.co_filename, frame.f_lineno), True)


HELPERS = {_PASSED: _assert_passed, _AWAITED: _awaited}
"""What a rewritten module needs among its globals."""


def record_failed_assert(ledger: Ledger, error: AssertionError, fallback: Place) -> None:
    frames = [pair for pair in traceback.walk_tb(error.__traceback__) if is_users(pair[0].f_code.co_filename)]
    place = Place(frames[-1][0].f_code.co_filename, frames[-1][1]) if frames else fallback
    test = _test_at(place)
    text, expected, actual = ast.unparse(test) if test else "", None, None
    if isinstance(test, ast.Compare) and _has_sides(test) and _RIGHT in (values := frames[-1][0].f_locals):
        actual, expected = described(values[_LEFT]), described(values[_RIGHT])
        if isinstance(test.ops[0], ast.In | ast.NotIn) or isinstance(test.left, ast.Constant):
            actual, expected = expected, actual
    elif isinstance(test, ast.Await | ast.Call | ast.Name) and not str(error).endswith("is missing"):
        # A failed command or verdict says why.
        value = frames[-1][0].f_locals.get(_LEFT)
        actual = None if value is None or value is False else described(value)
    ledger.add("assert", text, place, False, str(error) or f"expected {text or 'it'} to hold", expected, actual)


def _test_at(place: Place) -> ast.expr | None:
    try:
        with open(place.file, "rb") as file:
            nodes = ast.walk(ast.parse(file.read()))
    except (OSError, SyntaxError):
        return None
    asserts = (node for node in nodes if isinstance(node, ast.Assert))
    return next((node.test for node in asserts if node.lineno <= place.line <= (node.end_lineno or 0)), None)
