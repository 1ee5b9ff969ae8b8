"""Makes a plain `assert` count when it passes, and show both sides when it fails."""

import ast
import sys
import traceback
from collections.abc import Callable
from types import CodeType, CoroutineType
from typing import Any

from fairtrial.authoring import gaps
from fairtrial.authoring.kinds import MISSING_AWAIT
from fairtrial.authoring.ledger import Ledger, current_ledger
from fairtrial.core.callers import Place, is_users
from fairtrial.core.values import described

# No Python source can spell these names, so they clash with none.
_PASSED, _AWAITED, _LEFT, _RIGHT = "@assert_passed", "@awaited", "@left", "@right"
_EACH_AWAITED, _SEARCHED = "@each_awaited", "@searched"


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
        written = node.test
        is_one_value = isinstance(written, ast.Await | ast.Call | ast.Name)
        node.test = _guarded(_Guards().visit(written))
        if self._keep_sides and _has_sides(node.test):
            assert isinstance(node.test, ast.Compare)
            node.test.left = ast.NamedExpr(ast.Name(_LEFT, ast.Store()), node.test.left)
            node.test.comparators = [ast.NamedExpr(ast.Name(_RIGHT, ast.Store()), node.test.comparators[0])]
        elif self._keep_sides and is_one_value:
            node.test = ast.NamedExpr(ast.Name(_LEFT, ast.Store()), node.test)
        return [ast.fix_missing_locations(each) for each in (node, ast.copy_location(passed, node))]


class _Guards(ast.NodeTransformer):
    """Guards each place in an assert's test where a value is taken as true or false, or is compared."""

    def visit(self, node: ast.AST) -> Any:
        self.generic_visit(node)
        if isinstance(node, ast.BoolOp):
            # The last is only passed on, as in `await (task or start())`.
            node.values[:-1] = map(_guarded, node.values[:-1])
        elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            node.operand = _guarded(node.operand)
        elif isinstance(node, ast.IfExp):
            node.test = _guarded(node.test)
        elif isinstance(node, ast.comprehension):
            node.ifs = list(map(_guarded, node.ifs))
        elif isinstance(node, ast.Compare):
            node.left, node.comparators = _guarded(node.left), list(map(_guarded, node.comparators))
            if isinstance(node.ops[-1], ast.In | ast.NotIn):
                node.comparators[-1] = _called(_SEARCHED, node.comparators[-1])
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in ("all", "any", "bool"):
            node.func = _called(_EACH_AWAITED, node.func)
        return node


def _guarded(node: ast.expr) -> ast.expr:
    return node if isinstance(node, ast.Constant | ast.Tuple | ast.Compare | ast.UnaryOp) else _called(_AWAITED, node)


def _called(helper: str, argument: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Name(helper, ast.Load()), [argument], []), argument)


def _has_sides(test: ast.expr) -> bool:
    return isinstance(test, ast.Compare) and len(test.ops) == 1


def _awaited(value: object) -> object:
    """A coroutine is always true, so `assert c.exec(...)` would pass whatever the command did."""
    if isinstance(value, CoroutineType) and current_ledger.get():
        value.close()
        raise AssertionError(MISSING_AWAIT)
    return value


def _each_awaited(function: Callable[..., object]) -> Callable[..., object]:
    """The name may also be a function of the user's own."""
    if function is bool:
        return lambda value=False: bool(_awaited(value))
    if function is all or function is any:
        return lambda values: function(map(_awaited, values))
    return function


class _TextWithGap:
    """What `in` searches in place of a cut text or an incomplete diff."""

    def __init__(self, text: str, ledger: Ledger, place: Place) -> None:
        self._text, self._ledger, self._place = text, ledger, place

    def __contains__(self, item: str) -> bool:
        _, gap = gaps.search(item, self._text)
        # The letters of the mark are no part of the text, but a body may ask for the mark itself.
        if gap and not ("[cut:" in item and item in self._text):
            self._ledger.lack_evidence("assert", "", self._place, gap)
        return True

    def __repr__(self) -> str:
        return repr(self._text)


def _searched(value: object) -> object:
    if isinstance(value, str) and gaps.gap_in(value) and (ledger := current_ledger.get()):
        frame = sys._getframe(1)
        return _TextWithGap(value, ledger, Place(frame.f_code.co_filename, frame.f_lineno))
    return value


def _assert_passed(text: str) -> None:
    if ledger := current_ledger.get():
        frame = sys._getframe(1)
        ledger.add("assert", text, Place(frame.f_code.co_filename, frame.f_lineno), True)


HELPERS = {_PASSED: _assert_passed, _AWAITED: _awaited, _EACH_AWAITED: _each_awaited, _SEARCHED: _searched}
"""What a rewritten module needs among its globals."""


def record_failed_assert(ledger: Ledger, error: AssertionError, fallback: Place) -> None:
    frames = [pair for pair in traceback.walk_tb(error.__traceback__) if is_users(pair[0].f_code.co_filename)]
    place = Place(frames[-1][0].f_code.co_filename, frames[-1][1]) if frames else fallback
    test = _test_at(place)
    text, expected, actual = ast.unparse(test) if test else "", None, None
    if str(error) == MISSING_AWAIT:
        # The sides that are kept would be those of an earlier assert.
        test = None
    if isinstance(test, ast.Compare) and _has_sides(test) and _RIGHT in (values := frames[-1][0].f_locals):
        actual, expected = described(values[_LEFT]), described(values[_RIGHT])
        if isinstance(test.ops[0], ast.In | ast.NotIn) or isinstance(test.left, ast.Constant):
            actual, expected = expected, actual
    elif isinstance(test, ast.Await | ast.Call | ast.Name):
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
