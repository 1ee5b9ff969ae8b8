"""Writes a conversation's drafts as ATIF steps."""

from collections.abc import Mapping
from typing import Any

from fairtrial.core.durations import rounded
from fairtrial.core.text import OUTPUT_LIMIT
from fairtrial.core.turns import ToolCall
from fairtrial.core.values import plain
from fairtrial.reporting.atif.metrics import metrics_of
from fairtrial.reporting.atif.shapes import Call, Observation, Reference, Result, Step
from fairtrial.reporting.atif.threads import Draft, Thread, Use


def steps_of(thread: Thread, child_ids: Mapping[Thread, str]) -> list[Step]:
    steps: list[Step] = []
    call_ids: set[str] = set()
    for draft in sorted(thread.drafts, key=lambda draft: (draft.turn, draft.at)):
        step = _step(draft, len(steps) + 1)
        results = []
        for use in draft.uses:
            call_id = _unique_id(use.asked.id, call_ids)
            step.tool_calls.append(_call(use, call_id))
            result = Result(source_call_id=call_id, content=_content(use))
            if use.started:
                result.subagent_trajectory_ref = [Reference(child_ids[use.started])]
            if result.content is not None or use.started:
                results.append(result)
        results += [Result(content=output) for output in draft.outputs]
        if results:
            step.observation = Observation(results)
        steps.append(step)
    return steps


def _step(draft: Draft, number: int) -> Step:
    step = Step(
        step_id=number,
        source=draft.source,
        message=draft.text,
        reasoning_content=draft.reasoning or None,
        metrics=metrics_of(draft.usage),
        extra={"turn": draft.turn + 1},
    )
    if call := draft.call:
        step.model_name, step.llm_call_count = call.model or None, 1
        step.extra |= {"at": rounded(call.at), "seconds": call.seconds, "stop": call.stop}
    if draft.inner_calls:
        step.extra["inner_calls"] = list(map(_inner_call, draft.inner_calls))
    if draft.note:
        step.extra["note"] = draft.note
    return step


def _unique_id(given: str | None, taken: set[str]) -> str:
    """A call may have no id, or one that its server has used before."""
    call_id, count = str(given or ""), len(taken)
    while not call_id or call_id in taken:
        count += 1
        call_id = f"{given or 'call'}-{count}"
    taken.add(call_id)
    return call_id


def _call(use: Use, call_id: str) -> Call:
    given = plain(use.asked.input, OUTPUT_LIMIT)
    call = Call(tool_call_id=call_id, function_name=use.asked.name, arguments={})
    if use.recorded:
        call.extra = _ending(use.recorded)
    if isinstance(given, dict):
        call.arguments = given
    elif given is not None:
        # ATIF takes only an object. A patch or a script is text, and so is JSON that the model got wrong.
        call.arguments = {"input": given}
        call.extra["arguments_wrapped"] = True
    return call


def _content(use: Use) -> str | None:
    """None when no result was seen."""
    if use.told:
        return use.told
    record = use.recorded or use.asked
    if record.output or record.status != "pending":
        return record.output
    return use.told


def _ending(call: ToolCall) -> dict[str, Any]:
    facts: dict[str, Any] = {"kind": call.kind, "status": call.status}
    if call.command:
        facts["command"] = call.command
    if call.exit_code is not None:
        facts["exit_code"] = call.exit_code
    if call.unconfirmed:
        facts["unconfirmed"] = True
    return facts


def _inner_call(call: ToolCall) -> dict[str, Any]:
    return {"name": call.name, "input": call.input, "output": call.output, **_ending(call)}
