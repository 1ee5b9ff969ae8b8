"""What each matcher and its negation make of each kind of value."""

import datetime
import enum
import math
import re
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Literal, NotRequired, TypedDict

import numpy
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from fairtrial import expect
from fairtrial.authoring.ledger import Ledger, current_ledger
from fairtrial.core.diffs import Diff, FileChange
from fairtrial.core.errors import InfraError
from fairtrial.core.text import clip
from fairtrial.core.turns import ExecResult, ToolCall, Turn, Usage
from fairtrial.judging.judge import Verdict

HOLDS, FAILS, NEITHER = ("pass", "fail"), ("fail", "pass"), ("fail", "fail")
UNKNOWN, MISTAKE = ("evidence", "evidence"), ("evaluation", "evaluation")


class Order(pydantic.BaseModel):
    count: int
    price: float | None = None


class Row(TypedDict):
    a: int
    order: NotRequired[Order]


@dataclass
class Point:
    x: object


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


def turn(text="", output=None, calls=(), **others):
    empty = Turn("go", text, output, None, list(calls), [], Diff(), Usage(), "end", 2, (), (), {})
    return replace(empty, **others)


def called(*inputs, **others):
    return turn(calls=[ToolCall("refund", each, **others) for each in inputs])


def in_order(*names):
    return turn(calls=[ToolCall(name) for name in names])


def ran(line):
    return turn(calls=[ToolCall("bash", kind="shell", command=line)])


def incomplete(patch):
    diff = Diff([FileChange("a", "modified", patch=patch)])
    diff.incomplete = "a folder could not be read"
    return diff


def verdicts(value, matcher, *arguments, **options):
    """Of the matcher and of its negation."""
    found = []
    for negated in (False, True):
        token = current_ledger.set(Ledger("/", lambda event: None, lambda error: None))
        try:
            expectation = expect(value).not_ if negated else expect(value)
            found.append("pass" if getattr(expectation, matcher)(*arguments, **options) else "fail")
        except InfraError as error:
            found.append(error.cause)
        finally:
            current_ledger.reset(token)
    return tuple(found)


WHOLE = "start " + "x" * 20_000 + " needle " + "x" * 20_000 + " end"
CUT = clip(WHOLE, 10_000)
OBJECT = {"properties": {"n": {"type": "number", "maximum": 5}}, "required": ["n"]}
DATE = {"type": "string", "format": "date"}
TABLES = {
    "to_equal": [
        (HOLDS, turn("done", {"a": 1}), {"a": 1}),
        (HOLDS, turn("done", {"a": 1}), "done"),
        (HOLDS, turn("done", "yes"), "yes"),
        (HOLDS, turn("a"), turn("a", seconds=9)),
        (HOLDS, turn(output=Order(count=1)), {"count": 1, "price": None}),
        (HOLDS, Point(1), Point(1.0)),
        (HOLDS, (1, [2]), [1, (2,)]),
        (HOLDS, numpy.array([1, 2]), [1, 2]),
        (HOLDS, Decimal("0.1"), 0.1),
        (HOLDS, {"a": 0.1 + 0.2}, {"a": pytest.approx(0.3)}),
        (HOLDS, {"id": "a7"}, {"id": re.compile(r"\d")}),
        (FAILS, 0.4, pytest.approx(0.3)),
        (FAILS, "x", None),
        (FAILS, {"a": None}, {"a": 1}),
        (FAILS, {"a": "41"}, {"a": 42}),
        (FAILS, Colour.RED, Colour.BLUE),
        (FAILS, Point(1), Point(2)),
        (FAILS, CUT, "another text"),
        (FAILS, incomplete("+a\n"), ""),
        (NEITHER, "42", 42),
        (NEITHER, "41", 42),
        (NEITHER, turn("42"), 42),
        (NEITHER, turn(output={"a": 1}), "x"),
        (NEITHER, turn("x"), None),
        (NEITHER, {"a": ["42"]}, {"a": [42]}),
        (NEITHER, {"1": "a"}, {1: "a"}),
        (NEITHER, ["2027-01-01"], [datetime.date(2027, 1, 1)]),
        (NEITHER, Point("1"), Point(1)),
        (NEITHER, True, 1),
        (NEITHER, b"a", "a"),
        (NEITHER, {1}, [1]),
        (NEITHER, Path("a"), "a"),
        (NEITHER, Colour.RED, "red"),
        (NEITHER, None, 1),
        (NEITHER, math.nan, 1),
        (NEITHER, iter([1]), [1]),
        (NEITHER, None, "x"),
        (HOLDS, print, print),
        (MISTAKE, ExecResult("ls", 0), 0),
        (MISTAKE, Verdict(True), True),
        (MISTAKE, "a".strip, "a"),
        (MISTAKE, "a", "a".strip),
        (UNKNOWN, CUT, WHOLE),
        (UNKNOWN, incomplete(""), ""),
        (MISTAKE, 1.0, math.nan),
        (MISTAKE, "a", re.compile("a")),
    ],
    "to_contain": [
        (HOLDS, ["a1", 2], re.compile(r"a\d")),
        (HOLDS, {"a": 1, "b": 2}, {"a": 1}),
        (HOLDS, Order(count=1), {"count": 1}),
        (HOLDS, [Point(1)], {"x": 1}),
        (HOLDS, turn("done", [1, 2]), 2),
        (HOLDS, turn(output={"a": "secret"}), "secret"),
        (HOLDS, b"abc", b"b"),
        (HOLDS, range(10**12), 10**11),
        (HOLDS, "a\nb", "\n"),
        (HOLDS, CUT, "end"),
        (HOLDS, incomplete("+a\n"), "+a"),
        (FAILS, ["rm -rf"], "rm"),
        (FAILS, ["a"], re.compile("b")),
        (FAILS, {"a": "b"}, "b"),
        (FAILS, [], 1),
        (FAILS, {1}, None),
        (NEITHER, "42", 42),
        (NEITHER, ["42", 1], 42),
        (NEITHER, [ToolCall("refund")], "refund"),
        (NEITHER, [1], re.compile("2")),
        (NEITHER, b"abc", "b"),
        (NEITHER, iter("a"), "a"),
        (MISTAKE, ExecResult("ls", 0, "a"), "command"),
        (MISTAKE, Verdict(True), "passed"),
        (HOLDS, turn("ok", ["billing"]), "billing"),
        (HOLDS, turn("done", {"pw": [Point("my hunter2")]}), "hunter2"),
        (HOLDS, turn(output={"c": 'a\nsecret "x"'}), '"x"'),
        (HOLDS, turn(output={"n": 42}), "42"),
        (NEITHER, turn("done", {"refund": False}), "refund"),
        (NEITHER, turn("done", {"n": 42}), "42"),
        (FAILS, turn("done", {"a": "b"}), "hunter2"),
        (UNKNOWN, turn("done", [CUT]), "needle"),
        (NEITHER, 12, 1),
        (NEITHER, Point("secret"), "secret"),
        (UNKNOWN, CUT, "needle"),
        (UNKNOWN, CUT, "bytes"),
        (UNKNOWN, incomplete("+a\n"), "+b"),
        *[(MISTAKE, "text", blank) for blank in ("", " ", None, math.nan, re.compile(""))],
        (MISTAKE, turn("a"), ""),
        (HOLDS, [""], ""),
        (FAILS, ["yes", "no"], ""),
        (MISTAKE, {"a": 1}, {}),
    ],
    "to_match": [
        (HOLDS, CUT, "^start"),
        (HOLDS, turn(output={"c": "a\nsecret"}), r"\bsecret\b"),
        (NEITHER, turn("sorry", ["a"]), "^(?!.*sorry)"),
        (NEITHER, ["a"], "a"),
        (NEITHER, 1, "1"),
        (UNKNOWN, CUT, "^(?!.*needle)"),
        (UNKNOWN, CUT, "^[^q]*$"),
        *[(MISTAKE, None, pattern) for pattern in ("(", "", 1, re.compile(b"a"))],
    ],
    "to_be_truthy": [
        (HOLDS, turn(output=[1])),
        (HOLDS, "false"),
        (FAILS, turn("done", False)),
        (FAILS, turn(" \n")),
        (FAILS, None),
        (FAILS, Verdict(False)),
        *[(NEITHER, value) for value in (math.nan, iter([]), numpy.array([1, 2]), ExecResult("x", 127))],
        (UNKNOWN, incomplete("")),
        (MISTAKE, "".strip),
    ],
    "to_match_schema": [
        (HOLDS, 'Here:\n```json\n{"n": 1}\n```\nDone.', OBJECT),
        (HOLDS, turn('```\n{"count": 1}\n```'), Order),
        (HOLDS, b'{"n": 1}', OBJECT),
        (HOLDS, "yes", {"enum": ["yes", "no"]}),
        (HOLDS, "42", {"type": "string"}),
        (HOLDS, "2027-02-28", DATE),
        (HOLDS, "[1]", list[int]),
        (HOLDS, None, int | None),
        (HOLDS, "yes", Literal["yes", "no"]),
        (HOLDS, "P1DT2H", {"format": "duration"}),
        (HOLDS, Order(count=1), Order.model_json_schema()),
        (FAILS, 'Well:\n```json\n"yes"\n```', {"type": "string", "maxLength": 3}),
        (FAILS, '```json\n{"n": 1}\n```\n```json\n{"n": 2}\n```', OBJECT),
        *[(FAILS, value, OBJECT) for value in ("Sorry.", '"Sorry."', "7", [], '{"n": NaN}', '{"n": -Infinity}')],
        *[(FAILS, value, OBJECT) for value in ('{"n": -1e999}', {"n": math.nan}, "[" * 100_000)],
        (FAILS, "Sorry.", {"$ref": "#/$defs/a", "$defs": {"a": OBJECT}}),
        (FAILS, "Sorry.", {}),
        (FAILS, '{"count": 1, "price": NaN}', Order),
        (FAILS, Order(count=1, price=math.inf), Order),
        (FAILS, object(), str),
        *[(FAILS, text, DATE) for text in ("next tuesday", "2027-02-30")],
        *[(FAILS, "not one @", {"format": name}) for name in ("date-time", "time", "uri", "uuid", "email", "ipv4")],
        *[(NEITHER, value, OBJECT) for value in (None, iter([]))],
        *[(MISTAKE, value, OBJECT) for value in (ExecResult("ls", 0), "".strip)],
        (HOLDS, '{"a": 1, "order": {"count": 1}}', Row),
        (HOLDS, [{"a": 1}], list[Row]),
        *[(FAILS, value, Row) for value in ('{"a": "1"}', {}, "Sorry.", {"a": 1, "order": {"count": "1"}})],
        (UNKNOWN, CUT, OBJECT),
        *[
            (MISTAKE, "{}", schema)
            for schema in ({"type": "text"}, {"name": "string"}, {"name": str}, {"pattern": "("})
        ],
        *[(MISTAKE, "{}", schema) for schema in ({"$ref": "#/nowhere"}, None, "object", [int], 1.5)],
    ],
    "to_be_at_least": [
        (HOLDS, 1, 1.0),
        (HOLDS, turn("done", numpy.float32(2)), 1),
        (HOLDS, Decimal("0.1"), 0.1),
        (FAILS, -math.inf, 0),
        *[(NEITHER, value, 0) for value in ("1", turn("1"), True, None, math.nan, [1])],
        *[(MISTAKE, 1, bound) for bound in ("0", None, math.nan, -math.inf, False)],
    ],
    "to_be_at_most": [(HOLDS, 1, 1), (FAILS, 10**400, 1), (NEITHER, Decimal("NaN"), 1)],
    "to_have_called": [
        (HOLDS, called('{"order": 42}'), "refund", {"order": 42}),
        (HOLDS, called(Order(count=1)), "refund", {"count": 1}),
        (HOLDS, called({"order": "42"}, {"order": 42}), "refund", {"order": 42}),
        (HOLDS, called({"why": "too late"}), "refund", {"why": re.compile("late")}),
        (FAILS, called({"order": "41"}), "refund", {"order": 42}),
        (FAILS, called({"order": "42"}, status="denied"), "refund", {"order": 42}),
        (NEITHER, called({"order": "42"}), "refund", {"order": 42}),
        (NEITHER, called({"order": '{"id": 1}'}), "refund", {"order": {"id": 1}}),
        (NEITHER, called('{"order": 42'), "refund", {"order": 42}),
        (MISTAKE, "refund", "refund"),
        (UNKNOWN, called(None), "refund", {"order": 42}),
        *[(MISTAKE, called({}), *arguments) for arguments in ([""], [None], [print], ["refund", "x"])],
    ],
    "to_have_called_in_order": [
        (HOLDS, in_order("b", "a", "c", "b"), "a", "b"),
        (HOLDS, [in_order("a"), in_order("b")], "a", re.compile("b")),
        (FAILS, in_order("b", "a"), "a", "b"),
        (FAILS, in_order("a"), "a", "a"),
        (FAILS, called({}, status="denied"), "refund"),
        (UNKNOWN, called({}, status="pending", unconfirmed=True), "refund"),
        (UNKNOWN, turn(unknown={"calls": "unseen"}), "a", "b"),
        (MISTAKE, turn()),
        (MISTAKE, turn(), ["a", "b"]),
    ],
    "to_have_run": [
        (HOLDS, [ran("$CMD"), ran("rm x")], "rm"),
        (HOLDS, ran("cat pytest.ini"), re.compile("pytest")),
        (FAILS, ran("cat pytest.ini"), "pytest"),
        (UNKNOWN, ran("$CMD x"), "rm"),
        *[(MISTAKE, turn(), command) for command in ("", "  ", ["rm"], "echo 'open")],
    ],
    "to_have_used_skill": [(MISTAKE, turn(), ""), (MISTAKE, turn(), 1)],
    "to_succeed": [(NEITHER, None), *[(MISTAKE, value) for value in (turn(), Verdict(True), 0)]],
    "to_pass": [(NEITHER, None), *[(MISTAKE, value) for value in (turn(), ExecResult("ls", 0), True)]],
}


@pytest.mark.parametrize("matcher", TABLES)
def test_each_kind_of_value_has_its_stated_meaning(matcher):
    found = [(verdicts(value, matcher, *arguments), value, *arguments) for _, value, *arguments in TABLES[matcher]]
    assert [repr(row)[:200] for row, stated in zip(found, TABLES[matcher], strict=True) if row[0] != stated[0]] == []


@pytest.mark.parametrize("options", [{"status": "ran"}, {"times": -1}, {"times": True}])
def test_a_meaningless_option_is_a_mistake(options):
    assert verdicts(called({}), "to_have_called", "refund", **options) == MISTAKE


PRICED, UNPRICED = turn(usage=Usage(60, 40, usd=0.1)), turn(usage=Usage(60, 40))


@pytest.mark.parametrize(
    ("stated", "value", "limits"),
    [
        (HOLDS, [PRICED] * 3, {"tokens": 300, "usd": 0.3, "seconds": "6s", "tool_calls": 0}),
        (HOLDS, UNPRICED, {"tokens": 100}),
        (FAILS, PRICED, {"tokens": 99}),
        (FAILS, PRICED, {"seconds": 1}),
        (FAILS, called({}, {}), {"tool_calls": 1}),
        (FAILS, UNPRICED, {"tokens": 99, "usd": 1}),
        (FAILS, [PRICED, UNPRICED], {"usd": 0.05}),
        (MISTAKE, Usage(), {"tokens": 1}),
        (UNKNOWN, [PRICED, UNPRICED], {"usd": 1}),
        (UNKNOWN, [PRICED, turn("no usage")], {"tokens": 1000}),
        (UNKNOWN, turn(usage=Usage(usd=0.1)), {"tokens": 1000}),
        (UNKNOWN, turn(unknown={"calls": "unseen"}), {"tool_calls": 9}),
        *[(MISTAKE, PRICED, limits) for limits in ({}, {"usd": -1}, {"tokens": "9"}, {"seconds": "x"})],
    ],
)
def test_a_limit_holds_only_on_a_known_amount(stated, value, limits):
    assert verdicts(value, "to_stay_within", **limits) == stated


SEEDED = settings(derandomize=True, max_examples=200, database=None, deadline=None)
WORDS = st.sampled_from(["", "a", "b", "1", "true", "[1]", "rm", "$x", "refund"])
SCALARS = st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from([0.5, 1.0]) | WORDS
DATA = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=2), max_leaves=5
)
ODD = st.sampled_from(
    [math.nan, b"a", {1}, re.compile("a"), OBJECT, Order, Verdict(True), ExecResult("x", 1), CUT, Diff()]
)
ANYTHING = (
    DATA | ODD | st.builds(turn, WORDS, DATA) | st.builds(called, DATA) | st.builds(ran, WORDS) | st.builds(Point, DATA)
)
ARITY = dict.fromkeys(TABLES, 1) | {"to_be_truthy": 0, "to_succeed": 0, "to_pass": 0, "to_have_called": 2}


@SEEDED
@given(ANYTHING, ANYTHING, ANYTHING)
def test_no_matcher_crashes_or_passes_together_with_its_negation(value, first, second):
    for matcher, arity in ARITY.items():
        assert verdicts(value, matcher, *[first, second][:arity]) in (HOLDS, FAILS, NEITHER, UNKNOWN, MISTAKE), matcher


def respelled(data):
    """With every number and bool as text, as a model or a CSV file may give them."""
    if isinstance(data, dict):
        return {name: respelled(item) for name, item in data.items()}
    if isinstance(data, list):
        return list(map(respelled, data))
    return None if data is None else str(data)


@SEEDED
@given(DATA, DATA)
def test_a_negation_never_passes_on_the_same_data_in_another_form(data, other):
    for form in (data, respelled(data)):
        assert verdicts(form, "to_equal", data)[1] != "pass"
        assert verdicts(turn("done", {"a": form}), "to_equal", {"a": data})[1] != "pass"
        assert verdicts([other, form], "to_contain", data)[1] != "pass"
        assert verdicts(called({"a": form}), "to_have_called", "refund", {"a": data})[1] != "pass"
    assert verdicts(data, "to_equal", data) == HOLDS
    assert verdicts(data, "to_equal", other) != (FAILS if data == other else HOLDS)


@SEEDED
@given(st.lists(st.sampled_from(["a", "b", "cut", "\n"]), min_size=6, max_size=6), st.data())
def test_a_verdict_on_cut_text_is_the_verdict_on_the_whole(parts, data):
    whole = ("." * 4000).join(parts)
    pattern = data.draw(st.sampled_from(["a", "b", "cut", "^a", "b$", r"a[^b]*$", r"^[^b]*\Z", r"\]", "(?s)^(?!.*a)"]))
    assert verdicts(clip(whole, 10_000), "to_match", pattern) in (verdicts(whole, "to_match", pattern), UNKNOWN)
