"""The matchers of text and of other values, and how each words a failure."""

import json
import re
from collections.abc import Collection, Container, Iterator, Mapping
from typing import Any

from fairtrial.authoring import gaps
from fairtrial.authoring.equality import Likeness, are_comparable, best_among, likeness, of_fields
from fairtrial.authoring.exit_matchers import to_succeed
from fairtrial.authoring.findings import Finding, Mistake, Misuse, Pattern, Shown, checked_pattern, is_found, short
from fairtrial.authoring.foreign_checks import REGEXES
from fairtrial.authoring.kinds import FUNCTION, answer_of, hint_for, is_nan, kind_of, opened
from fairtrial.authoring.schemas import checker
from fairtrial.core.errors import UsageError
from fairtrial.core.turns import ANSWER_KEYS, ExecResult, Turn
from fairtrial.core.values import described, plain

_NO_DATA = ("c", "an iterator", "the result of a command", "a verdict", FUNCTION)
_UNCLEAR_ANSWER = "it is unclear which part of the graph's state is its answer. Assert on .text or on .output[KEY]"
_ANOTHER_TYPE = "and only a type differs"


def to_equal(value: Any, expected: Any) -> Finding:
    # The commonest assertion of all, where the rest would take half as long again.
    text = value.text if type(value) is Turn else value
    if type(text) is str and type(expected) is str and text == expected and text and not gaps.gap_in(text):
        return Finding(True, "value", "be equal", text, expected=expected)

    _refuse_unmatchable(expected)
    if isinstance(expected, REGEXES):
        raise Mistake("nothing equals a regex. Use to_match")
    if isinstance(expected, Turn) and expected.output_is_state and expected.text:
        expected = expected.text
    expected = answer_of(expected)
    actual = answer_of(value)
    if isinstance(value, Turn) and isinstance(expected, str) and value.text and actual != expected:
        actual = value.text
    if isinstance(value, Turn) and expected is None:
        raise Misuse("a turn is never None. Use its .output")
    if is_nan(opened(actual)):
        raise Misuse("the value is NaN, which is neither equal nor unequal to anything")

    found = likeness(actual, expected)
    finding = Finding(found is Likeness.SAME, "value", "be equal", _Quoted(actual), expected=_Quoted(expected))
    finding.doubt = gaps.gap_for_equality(actual, expected) or gaps.gap_for_equality(expected, actual)
    if isinstance(value, Turn) and isinstance(expected, str) and expected in _other_answers(value):
        finding.doubt = _UNCLEAR_ANSWER
    elif not finding.holds and not are_comparable(actual, expected):
        finding.fails_either_way = True
        finding.detail = f"and {_kind(actual)} cannot be compared with {_kind(expected)}.{hint_for(actual)}".rstrip(".")
    elif found is Likeness.ALIKE:
        finding.fails_either_way, finding.detail = True, _ANOTHER_TYPE
    return finding


def to_contain(value: Any, item: Any) -> Finding:
    is_text = isinstance(item.pattern if isinstance(item, REGEXES) else item, str)
    if is_text:
        # Among the items of a collection, blank text may be the answer of a silent agent.
        if isinstance(item, REGEXES) or kind_of(value) not in ("a list", "a set", "a mapping"):
            checked_pattern(item, "the text to look for")
    elif isinstance(item, Mapping | bytes) and not item:
        raise Mistake("what it is to look for is empty")
    else:
        _refuse_unmatchable(item)
    if is_text and isinstance(value, Turn):
        return _in_turn(value, item, "contain it", item)
    subject = answer_of(value)

    if isinstance(subject, str):
        if item is None:
            raise Mistake("the text to look for is None")
        if not is_text:
            raise Misuse(f"text can contain only text, not {short(item)}")
        holds, doubt = gaps.search(item, subject)
        return Finding(holds, "text", "contain it", subject, expected=item, doubt=doubt)
    if isinstance(subject, bytes | bytearray):
        if not isinstance(item.pattern if isinstance(item, REGEXES) else item, bytes):
            raise Misuse(f"bytes can contain only bytes, not {short(item)}")
        holds = bool(item.search(subject)) if isinstance(item, re.Pattern) else item in subject
        return Finding(holds, "bytes", "contain it", subject, expected=item)
    collection = opened(subject)
    # Text sought in a model is hardly meant as the name of a field.
    if isinstance(collection, Mapping) and collection is not subject and not isinstance(item, Mapping):
        raise Misuse(f"expected text or a collection, got {short(subject)}. Use one of its fields.")
    return _in_collection(collection, item)


def _in_collection(collection: Any, item: Any) -> Finding:
    if not isinstance(collection, Container):
        raise _wrong_kind("text or a collection", collection)
    finding = Finding(False, "value", "contain the item", _Quoted(collection), expected=_Quoted(item))
    if isinstance(collection, Mapping) and isinstance(item, Mapping):
        found = of_fields(collection, item)
    # A row of a table finds its keys in any letter case, and a range may be too long to go through.
    elif not isinstance(collection, Collection) or (type(item) is int and isinstance(collection, range)):
        found = Likeness.SAME if item in collection else Likeness.DIFFERENT
    elif isinstance(item, str) and isinstance(collection, Mapping) and item in collection:
        found = Likeness.SAME
    else:
        found = best_among(collection, item)
        if (
            found is Likeness.DIFFERENT
            and len(collection)
            and not any(are_comparable(each, item) for each in collection)
        ):
            finding.fails_either_way = True
            finding.detail = f"and none of its items is {'text' if isinstance(item, REGEXES) else _kind(item)}"
    finding.holds = found is Likeness.SAME
    if found is Likeness.ALIKE:
        finding.fails_either_way, finding.detail = True, _ANOTHER_TYPE
    return finding


def to_match(value: object, pattern: Pattern) -> Finding:
    pattern = checked_pattern(pattern, "the pattern")
    try:
        compiled = re.compile(pattern) if isinstance(pattern, str) else pattern
    except (re.error, OverflowError, RecursionError) as error:
        raise Mistake(f"{short(pattern)} is not a valid regex: {error}") from None
    shown = Shown(f"/{compiled.pattern}/")
    if isinstance(value, Turn):
        return _in_turn(value, compiled, "match", shown)
    if not isinstance(value, str):
        raise _wrong_kind("text", value)
    holds, doubt = gaps.search(compiled, value)
    return Finding(holds, "text", "match", value, expected=shown, doubt=doubt)


def _in_turn(turn: Turn, pattern: Pattern, claim: str, expected: object) -> Finding:
    """The agent has said both its text and the strings of its output."""
    finding = Finding(False, "text", claim, turn.text, expected=expected)
    if turn.text or turn.output is None or turn.output_is_state:
        finding.holds, finding.doubt = gaps.search(pattern, turn.text)
    if turn.output_is_state:
        rests_on_silence = finding.holds and not turn.text
        is_elsewhere = not finding.holds and any(is_found(pattern, text) for text in _other_answers(turn))
        if rests_on_silence or is_elsewhere:
            finding.doubt = _UNCLEAR_ANSWER
        return finding
    if finding.holds or turn.output is None:
        return finding
    finding.subject = "the text or the output"
    finding.actual = Shown(f"{turn.text}\n{described(turn.output)}".strip())
    # A regex that says what is absent would be content with any one string.
    if not gaps.speaks_of_absence(pattern):
        for text in _strings_in(turn.output, with_keys=False):
            holds, doubt = gaps.search(pattern, text)
            if holds:
                finding.holds, finding.doubt = True, ""
                return finding
            finding.doubt = finding.doubt or doubt
    if isinstance(turn.output, str):
        rest = [turn.output]
    else:
        rest = [json.dumps(plain(turn.output), ensure_ascii=False)]
        if not gaps.speaks_of_absence(pattern):
            rest += _strings_in(turn.output, with_keys=True)
    if any(is_found(pattern, text) for text in rest):
        if turn.text:
            finding.fails_either_way = True
            finding.detail = "and it is found only in the JSON of the output. Assert on .text or on .output"
        else:
            finding.holds, finding.doubt = True, ""
    return finding


def _other_answers(turn: Turn) -> Iterator[str]:
    """The texts in a graph's state that may be its answer, where `turn.text` is not."""
    if turn.text:
        state = [turn.output[key] for key in turn.written_keys or () if key in ANSWER_KEYS]
    else:
        state = turn.output if turn.output_is_state else []
    return (text for text in _strings_in(state, with_keys=False) if text not in (turn.prompt, turn.text))


def _strings_in(output: object, with_keys: bool) -> Iterator[str]:
    pending = [output]
    # The objects are held so that no id is used again.
    seen: dict[int, object] = {}
    while pending:
        item = pending.pop()
        if id(item) in seen:
            continue
        seen[id(item)] = item
        item = opened(item)
        if isinstance(item, str):
            yield item
        elif isinstance(item, Mapping):
            pending += item.values()
            if with_keys:
                pending += item.keys()
        elif kind_of(item) in ("a list", "a set") and not isinstance(item, range):
            pending += item


def to_be_truthy(value: object) -> Finding:
    if isinstance(value, ExecResult):
        return to_succeed(value)
    if isinstance(value, Turn) and value.output_is_state:
        doubt = "" if value.text else _UNCLEAR_ANSWER
        return Finding(bool(value.text.strip()), "text", "be truthy", _Quoted(value.text), doubt=doubt)
    actual = answer_of(value)
    if kind_of(actual) in ("c", "an iterator", FUNCTION) or is_nan(actual):
        raise Misuse(f"{short(actual)} is true whatever the agent did.{hint_for(actual)}")
    try:
        holds = bool(actual.strip() if isinstance(value, Turn) and isinstance(actual, str) else actual)
    except (ValueError, TypeError) as error:
        raise Misuse(f"{short(actual)} is neither true nor false: {error}") from None
    return Finding(holds, "value", "be truthy", _Quoted(actual), doubt="" if holds else gaps.gap_in(actual))


def to_match_schema(value: object, schema: object) -> Finding:
    actual = answer_of(value)
    try:
        check = checker(schema)
        if kind_of(actual) in _NO_DATA:
            raise _wrong_kind("data or JSON text", actual)
        problem = check(actual)
        # A schema may be meant for a graph's state or for its answer.
        if problem and isinstance(value, Turn) and value.output_is_state and value.text and not check(value.text):
            actual, problem = value.text, None
    except UsageError as error:
        raise Mistake(str(error)) from None
    name = getattr(schema, "__name__", "the schema")
    finding = Finding(problem is None, "value", f"match {name}", _Quoted(actual), detail=problem or "")
    finding.fails_either_way = actual is None and not finding.holds
    finding.doubt = gaps.gap_in(actual)
    return finding


class _Quoted:
    """Shows a None too, and costs nothing unless the assertion fails."""

    def __init__(self, value: object) -> None:
        self._value = value

    def __repr__(self) -> str:
        return described(self._value)


def _refuse_unmatchable(wanted: object) -> None:
    if is_nan(wanted):
        raise Mistake("nothing equals NaN. Use math.isnan, or fill in the case's empty cell")
    if kind_of(wanted) in ("c", "an iterator"):
        raise Mistake(f"nothing equals {kind_of(wanted)}.{hint_for(wanted)}")


def _kind(value: object) -> str:
    return kind_of(value).replace("another object", f"a {type(value).__name__}")


def _wrong_kind(what: str, value: object) -> Misuse:
    return Misuse(f"expected {what}, got {short(value)}.{hint_for(value)}")
