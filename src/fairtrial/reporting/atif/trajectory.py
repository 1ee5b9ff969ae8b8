"""One stored attempt as an ATIF trajectory.

Its model calls make the steps, its turns add what those lack, and the totals are the attempt's own.
"""

from collections.abc import Sequence
from typing import Any

import msgspec

from fairtrial.core.events import ModelCall
from fairtrial.core.secrets import mask
from fairtrial.records.format import Attempt, TurnRecord
from fairtrial.records.record import Record
from fairtrial.reporting.atif.callers import Callers, sort_calls
from fairtrial.reporting.atif.delegations import link_sub_agents
from fairtrial.reporting.atif.metrics import final_metrics_of, metrics_of, remainder, total
from fairtrial.reporting.atif.shapes import VERSION, Agent, Trajectory
from fairtrial.reporting.atif.steps import steps_of
from fairtrial.reporting.atif.threads import Thread
from fairtrial.reporting.atif.transcripts import add_turns

UNKNOWN_VERSION = "unknown"
"""ATIF demands the agent's version, of which a record has only a digest."""


def trajectory_of(
    record: Record, attempt: Attempt, turns: Sequence[TurnRecord], calls: Sequence[ModelCall]
) -> Trajectory:
    """The attempt must have a turn, since a trajectory must have a step."""
    callers = sort_calls(turns, calls)
    add_turns(callers, turns)
    link_sub_agents(callers)

    _, cell = record.place_of(attempt.number)
    trajectory = _of_thread(callers.main, attempt.id)
    trajectory.session_id = attempt.id
    trajectory.agent.name = cell.agent
    trajectory.agent.model_name = cell.model or trajectory.agent.model_name
    trajectory.final_metrics = final_metrics_of(attempt.usage, len(trajectory.steps))
    if outside := _outside_steps(callers, attempt):
        trajectory.final_metrics.extra["outside_steps"] = outside
    trajectory.notes = " ".join(_notes(turns)) or None
    trajectory.extra = _facts(record, attempt, turns)
    return trajectory


def encoded(trajectory: Trajectory) -> bytes:
    return msgspec.json.format(msgspec.json.encode(_masked(msgspec.to_builtins(trajectory)))) + b"\n"


def _masked(value: Any) -> Any:
    """The record is masked, but a key may have become known since, or be whole only now that texts are joined."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, dict):
        return {mask(name): _masked(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_masked, value))
    return value


def _of_thread(thread: Thread, trajectory_id: str) -> Trajectory:
    child_ids = {child: f"{trajectory_id}.{number}" for number, child in enumerate(thread.children, 1)}
    steps = steps_of(thread, child_ids)
    model = next((step.model_name for step in steps if step.model_name), None)
    return Trajectory(
        schema_version=VERSION,
        trajectory_id=trajectory_id,
        agent=Agent(name=thread.name, version=UNKNOWN_VERSION, model_name=model),
        steps=steps,
        subagent_trajectories=[_of_thread(child, child_id) for child, child_id in child_ids.items()],
        final_metrics=final_metrics_of(total(thread.usages()), len(steps)),
    )


def _outside_steps(callers: Callers, attempt: Attempt) -> dict[str, Any]:
    """What the totals have beyond the steps of the agent and its sub-agents."""
    outside: dict[str, Any] = {}
    counted = total(callers.main.usages())
    for name, calls in (("failed_tries", callers.failed_tries), ("side_calls", callers.side_calls)):
        if not calls:
            continue
        usage = total(call.usage for call in calls)
        counted += usage
        outside[name] = {"calls": len(calls), **msgspec.to_builtins(metrics_of(usage) or {})}
    if rest := metrics_of(remainder(attempt.usage, counted)):
        outside["unattributed"] = rest
    return outside


def _notes(turns: Sequence[TurnRecord]) -> list[str]:
    notes = []
    for number, turn in enumerate(turns, 1):
        if not turn.finished:
            notes.append(f"Turn {number} was cut short.")
        for what, why in (turn.unknown or {}).items():
            notes.append(f"The {what} of turn {number} may be incomplete: {why}.")
    return notes


def _facts(record: Record, attempt: Attempt, turns: Sequence[TurnRecord]) -> dict[str, Any]:
    evaluation, cell = record.place_of(attempt.number)
    facts: dict[str, Any] = {
        "outcome": attempt.outcome,
        "scores": attempt.scores or {},
        "evaluation": evaluation.id,
        "case": attempt.case,
        "cell": cell.key,
        "n": attempt.n,
        "turns": list(map(_turn_facts, turns)),
    }
    where_they_apply = {
        "experiment": cell.experiment,
        "carried_from": attempt.carried_from,
        "regraded_from": attempt.regraded_from,
        "rerun_of": attempt.rerun_of,
    }
    for name, value in where_they_apply.items():
        if value is not None:
            facts[name] = value
    if attempt.error:
        facts["error"] = {"cause": attempt.error.cause, "message": attempt.error.message}
    return facts


def _turn_facts(turn: TurnRecord) -> dict[str, Any]:
    facts: dict[str, Any] = {"finished": turn.finished}
    if turn.output is not None:
        facts["output"] = turn.output
    if turn.interrupt is not None:
        facts["interrupt"] = turn.interrupt
    return facts
