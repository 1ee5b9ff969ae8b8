"""An attempt's timeline, for the terminal and as JSON."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import msgspec

from fairtrial.agents.transcripts import arguments_text, ending_of
from fairtrial.core.events import (
    Asserted,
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
from fairtrial.core.text import one_line, plural, printable
from fairtrial.records.stored_events import StoredTimeline
from fairtrial.reporting import words
from fairtrial.reporting.requests import SeenRequests, outline
from fairtrial.reporting.styles import Line, Styled, dim, word

MOST_LINES = 6
LINE_WIDTH = 200
_INDENT = " " * 21


def event_document(event: TraceEvent) -> dict[str, Any]:
    """A tool call's fields, and an assertion's, stand in the event itself."""
    document = {"type": event.__struct_config__.tag, "at": event.at}
    if isinstance(event, ToolUsed):
        return document | dict(msgspec.to_builtins(event.call))
    if isinstance(event, Tested):
        document |= {"type": "log", "stream": "tests", "text": event.summary}
    if isinstance(event, Asserted):
        fields = msgspec.to_builtins(event.assertion)
        return document | {"place": fields.pop("at"), **fields}
    # Not to_builtins, which would copy every request.
    return document | dict(zip(event.__struct_encode_fields__, msgspec.structs.astuple(event), strict=True))


def timeline_lines(timeline: StoredTimeline, whole: bool, requests: bool) -> Iterator[Line]:
    seen = SeenRequests()
    for event in timeline.events:
        kind, heading, body = _described(event)
        time = f"{event.at:8.2f}s" if timeline.has_trace else " " * 9
        yield [dim(time), "  ", Styled(kind.ljust(10), "dim" if kind == "phase" else "bold"), *heading]
        yield from _body_lines(body, whole)
        if requests and isinstance(event, ModelCall):
            yield from _body_lines(_what_is_new_in(event.request, seen), whole=True)


def _described(event: TraceEvent) -> tuple[str, list[str | Styled], str]:
    """The word in the margin, the rest of its line, and the text below."""
    heading: list[str | Styled]
    match event:
        case Phase():
            return "phase", [dim(event.phase)], ""
        case Said() if "\n" not in event.text and len(event.text) <= LINE_WIDTH:
            return event.role, [event.text], ""
        case Said():
            return event.role, [], event.text
        case ModelCall():
            return "model", _model_heading(event), ""
        case ToolUsed(call):
            by = "" if call.agent == "main" else f"  by {one_line(call.agent)}"
            heading = [one_line(call.name), dim(by), "  ", Styled(ending_of(call), "yellow")]
            return "tool", heading, f"{arguments_text(call)}\n{call.output}"
        case Executed():
            return "exec", [one_line(event.command), "  ", dim(words.exit_text(event))], event.output
        case Tested():
            failures = (f"{name}: {one_line(why)}" for name, why in event.failed.items())
            return "tests", [event.summary], "\n".join([*event.problems, *failures])
        case Connected():
            refusal = "" if event.allowed else f"refused: {event.reason}"
            return "egress", [f"{event.host}:{event.port}  ", Styled(refusal, "yellow")], ""
        case Asserted(assertion):
            heading = [word(assertion.status), f"  {words.assertion_name(assertion)}  ", dim(assertion.at)]
            values = {"": assertion.message, "expected: ": assertion.expected, "actual:   ": assertion.actual}
            return "assertion", heading, "\n".join(name + text for name, text in values.items() if text)
        case Scored():
            return "score", [f"{event.name} {'not finite' if event.value is None else f'{event.value:g}'}"], ""
        case Judged():
            return "judge", [word("pass" if event.passed else "fail"), f"  {one_line(event.question)}"], event.reason
        case Logged():
            return "log", [one_line(event.text, 1000)], ""


def _model_heading(call: ModelCall) -> list[str | Styled]:
    heading: list[str | Styled] = [one_line(call.model)]
    if call.agent != "main":
        heading.append(dim(f"  by {one_line(call.agent)}"))
    facts = [f"{call.seconds:.1f}s"]
    if call.usage:
        facts.append(words.usage_text(call.usage))
    heading.append(dim(f"  {' · '.join(facts)}"))
    if call.error:
        heading.append(Styled(f"  {one_line(call.error)}", "yellow"))
    elif call.stop in ("refusal", "max_tokens"):
        heading.append(Styled(f"  {call.stop}", "yellow"))
    return heading


def _body_lines(text: str, whole: bool) -> Iterator[Line]:
    lines = printable(text).strip("\n").splitlines()
    if not whole and len(lines) > MOST_LINES:
        half = MOST_LINES // 2
        lines = [*lines[:half], f"… {plural(len(lines) - MOST_LINES, 'line')} (-v)", *lines[-half:]]
    for line in lines:
        if not whole and len(line) > LINE_WIDTH:
            line = f"{line[:LINE_WIDTH]} … (-v)"
        yield _INDENT + line


def _what_is_new_in(request: Any, seen: SeenRequests) -> str:
    if not isinstance(request, dict):
        return str(request)
    lines = []
    for field, of_field in groupby(seen.parts_of(request), lambda part: part.field):
        parts = list(of_field)
        new = [part for part in parts if part.is_new]
        if new and len(new) < len(parts):
            lines.append(f"{field}: {len(parts) - len(new):,} of {len(parts):,} as before")
        for part in new:
            lines += outline(part.name, part.value)
    return "\n".join(lines) or "(the same request as before)"
