"""An attempt's trace as a conversation: its events, with what each turn returned and changed after that turn."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from fairtrial.agents.transcripts import ending_of
from fairtrial.core.diffs import Diff
from fairtrial.core.events import (
    Asserted,
    Assertion,
    Connected,
    Executed,
    Judged,
    Logged,
    ModelCall,
    Phase,
    Said,
    Scored,
    Tested,
    ToolUsed,
    TraceEvent,
)
from fairtrial.core.text import one_line, plural
from fairtrial.core.turns import Data, ToolCall
from fairtrial.records.format import TurnRecord
from fairtrial.records.stored_events import StoredTimeline
from fairtrial.reporting import words
from fairtrial.reporting.requests import outline_of_items
from fairtrial.viewer.figures import time_text
from fairtrial.viewer.texts import Text, Texts

Style = Literal["prose", "code", "diff"]
Piece = tuple[str, Style, str | None]
"""A label, a style and a text."""


class Part(Data):
    label: str
    style: Style
    text: Text


class Step(Data):
    kind: str
    title: str = ""
    status: str = ""
    tone: Literal["good", "bad", "warn", "plain"] = "plain"
    facts: str = ""
    parts: list[Part] = []
    agent: str = "main"
    at: float | None = None
    seconds: float = 0
    call: int | None = None
    """Its position among the attempt's model calls."""
    action: str = ""
    result: str = ""
    """Digests of what was said or done, and of what came of it. They hold for the whole texts."""


class Conversation:
    def __init__(self, timeline: StoredTimeline, diffs: Sequence[Diff], texts: Texts) -> None:
        self._texts, self._turns, self._diffs = texts, timeline.turns, diffs
        self._begun = self._calls = 0
        self._is_in_turn = False
        self.steps: list[Step] = []
        for event in _with_logs_joined(timeline.events):
            begins_turn = self._begins_turn(event)
            if self._is_in_turn and (begins_turn or self._follows_turn(event)):
                self._end_turn()
            step = self._step(event)
            step.at = event.at if timeline.has_trace else None
            if begins_turn:
                self._begun, self._is_in_turn = self._begun + 1, True
                step.title = f"turn {self._begun}" if len(self._turns) > 1 else ""
            self.steps.append(step)
        if self._is_in_turn:
            self._end_turn()

    def _begins_turn(self, event: TraceEvent) -> bool:
        if self._begun == len(self._turns) or not isinstance(event, Said):
            return False
        turn = self._turns[self._begun]
        return event.role == "user" and event.text == turn.prompt and event.at == turn.at

    def _follows_turn(self, event: TraceEvent) -> bool:
        if isinstance(event, Said | ToolUsed):
            return False
        # Events that were stored with no time come after all turns.
        return not event.at or event.at >= self._turns[self._begun - 1].ended_at

    def _end_turn(self) -> None:
        turn, self._is_in_turn = self._turns[self._begun - 1], False
        for call in turn.awaiting:
            self.steps.append(self._tool_step(call))
        for kind, value in (("output", turn.output), ("interrupt", turn.interrupt)):
            if value is not None:
                self.steps.append(self._made(Step(kind), [("", "code", json_text(value))]))
                self.steps[-1].action = _digest(json.dumps(value, sort_keys=True))
        if ending := _unusual_ending(turn):
            self.steps.append(self._made(Step("turn", status=ending, tone="warn"), []))
        if self._begun <= len(self._diffs) and (diff := self._diffs[self._begun - 1]).changes:
            title = f"turn {self._begun}" if len(self._turns) > 1 else ""
            step = Step("diff", title, facts=plural(len(diff.changes), "file"))
            pieces: list[Piece] = [(f"{each.path} ({each.status})", "diff", each.patch) for each in diff.changes]
            self.steps.append(self._made(step, pieces))

    def _step(self, event: TraceEvent) -> Step:
        match event:
            case Phase():
                return Step("phase", event.phase)
            case Said():
                return self._made(Step(event.role), [("", "prose", event.text)])
            case ModelCall():
                return self._model_step(event)
            case ToolUsed():
                return self._tool_step(event.call)
            case Executed():
                step = Step("command", status=words.exit_text(event), seconds=event.seconds)
                step.tone = "bad" if event.exit_code or event.timed_out else "plain"
                return self._made(step, [("", "code", f"$ {event.command}")], [("output", "code", event.output)])
            case Tested():
                return self._tests_step(event)
            case Connected():
                step = Step("egress", one_line(f"{event.host}:{event.port}"))
                if not event.allowed:
                    step.status, step.tone, step.facts = "refused", "warn", one_line(event.reason)
                return step
            case Asserted():
                return self.assertion_step(event.assertion)
            case Scored():
                value = "not finite" if event.value is None else f"{event.value:g}"
                return self._made(Step("score", one_line(event.name), status=value), [])
            case Judged():
                return self.verdict_step(event.question, event.passed, event.reason, event.score)
            case Logged():
                return self._made(Step("log", event.stream), [("", "code", event.text)])

    def _model_step(self, call: ModelCall) -> Step:
        facts = [time_text(call.seconds), words.usage_text(call.usage)] if call.usage else [time_text(call.seconds)]
        step = Step("model", one_line(call.model), facts=" · ".join(facts), seconds=call.seconds, call=self._calls)
        step.agent = one_line(call.agent)
        self._calls += 1
        if call.error:
            step.status, step.tone = f"status {call.status}" if call.status else "error", "warn"
        elif call.stop in ("refusal", "max_tokens"):
            step.status, step.tone = call.stop, "warn"
        return self._made(step, [], [("error", "code", call.error)])

    def _tool_step(self, call: ToolCall) -> Step:
        step = Step("tool", one_line(call.name), status=ending_of(call), agent=one_line(call.agent))
        if step.status:
            step.tone = "bad" if call.failed or call.exit_code else "warn"
        given = f"$ {call.command}" if call.command else json_text(call.input)
        self._made(step, [("", "code", given)], [("result", "code", call.output)])
        # One command is one action, whatever each agent calls its shell, and the order of arguments is none.
        step.action = _digest(call.command or (call.name, json.dumps(call.input, sort_keys=True)))
        return step

    def _tests_step(self, tested: Tested) -> Step:
        results: list[Piece] = [("", "prose", "\n".join(tested.problems))]
        results += [(f"failed: {name}", "code", why or "no message") for name, why in tested.failed.items()]
        results += [("skipped", "code", "\n".join(tested.skipped)), ("passed", "code", "\n".join(tested.passed))]
        return self._made(Step("tests", status=tested.summary, tone="good" if tested.succeeded else "bad"), [], results)

    def assertion_step(self, assertion: Assertion) -> Step:
        step = Step("assertion", words.assertion_name(assertion), assertion.status, facts=one_line(assertion.at))
        step.tone = "good" if assertion.status == "passed" else "bad" if assertion.status == "failed" else "warn"
        results: list[Piece] = [
            ("", "prose", None if assertion.status == "passed" else assertion.message),
            ("expected", "code", assertion.expected),
            ("output" if assertion.matcher == "to_succeed" else "actual", "code", assertion.actual),
        ]
        return self._made(step, [], results)

    def verdict_step(self, question: str, passed: bool, reason: str, score: float | None) -> Step:
        step = Step("judge", status="pass" if passed else "fail", tone="good" if passed else "bad")
        if score is not None and score != passed:
            step.facts = f"score {score:g}"
        return self._made(step, [("question", "prose", question)], [("reason", "prose", reason)])

    def _made(self, step: Step, actions: Sequence[Piece], results: Sequence[Piece] = ()) -> Step:
        for label, style, text in (*actions, *results):
            if text:
                step.parts.append(Part(one_line(label, 1000), style, self._texts.add(text)))
        step.action, step.result = _digest(step.title, *actions), _digest(step.status, *results)
        return step


def json_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if value and isinstance(value, dict | list):
        return "\n".join(outline_of_items(value))
    return json.dumps(value)


def _digest(*values: object) -> str:
    return hashlib.blake2s(repr(values).encode(), digest_size=6).hexdigest()


def _unusual_ending(turn: TurnRecord) -> str:
    if not turn.finished:
        return "did not finish"
    return {"refusal": "ended in a refusal", "max_tokens": "ended at the output limit"}.get(turn.stop, "")


def _with_logs_joined(events: Sequence[TraceEvent]) -> Iterator[TraceEvent]:
    """Each line is an event."""
    lines: list[Logged] = []
    for event in (*events, None):
        if lines and not (isinstance(event, Logged) and event.stream == lines[0].stream):
            yield Logged(lines[0].stream, "\n".join(line.text for line in lines), at=lines[0].at)
            lines = []
        if isinstance(event, Logged):
            lines.append(event)
        elif event:
            yield event
