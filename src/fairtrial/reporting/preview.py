"""A plan before it runs: its line, its table, its JSON, and the steps of one attempt."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from fairtrial.authoring.config import Config
from fairtrial.core.durations import spell
from fairtrial.core.measures import PASS
from fairtrial.core.text import one_line, plural
from fairtrial.core.values import plain
from fairtrial.planning.estimates import Forecast, Prospect
from fairtrial.planning.plan import Cell, Plan
from fairtrial.planning.readiness import needs_sandbox
from fairtrial.reporting.styles import Line, Styled, dim, heading, table, word
from fairtrial.reporting.words import dollars, selection_text, unchecked_text
from fairtrial.results.omissions import unchecked_gates
from fairtrial.results.shapes import UncheckedGate
from fairtrial.reuse.actions import Action

MOST_PROSPECTS = 3
_ALWAYS = Action("execute", "`run` always executes")
_COLOURS = {"adopt": "green", "regrade": "cyan", "execute": "yellow", "skip": "dim"}


def _counts(plan: Plan) -> dict[str, int]:
    return {
        "evals": sum(bool(each.cells) for each in plan.evaluations),
        "cells": len(plan.cells),
        "attempts": plan.size,
    }


def plan_lines(plan: Plan, run: str, estimate: Forecast, already: str = "") -> list[Line]:
    facts = [run, *(plural(count, name[:-1]) for name, count in _counts(plan).items()), already]
    facts.append(selection_text(plan.request.selection))
    facts.append(f"~{spell(estimate.seconds)} serial")
    if any(needs_sandbox(cell) and not cell.sandbox.isolated for cell in plan.cells):
        facts.append("host (no isolation)")
    lines: list[Line] = [[Styled("plan", "bold"), "  " + " · ".join(filter(None, facts))]]
    prospects = [] if plan.request.kind == "regrade" else [each for each in estimate.prospects if each.attempts]
    for prospect in prospects[:MOST_PROSPECTS]:
        lines += _prospect_lines(prospect)
    if len(prospects) > MOST_PROSPECTS:
        lines.append([dim(f"      +{len(prospects) - MOST_PROSPECTS:,} more comparisons (--dry-run --json)")])
    for gate in _unchecked_gates(plan):
        lines.append(["      ", Styled(one_line(unchecked_text(gate, "will not be"), 2000), "yellow")])
    return lines


def _unchecked_gates(plan: Plan) -> list[UncheckedGate]:
    return unchecked_gates((planned.evaluation.id, planned.unchecked_gates) for planned in plan.evaluations)


def _prospect_lines(prospect: Prospect) -> list[Line]:
    where = prospect.evaluations[0] if len(prospect.evaluations) == 1 else f"{len(prospect.evaluations):,} evaluations"
    if prospect.detectable_lift is None:
        power = "too small to be likely to detect any lift"
    elif prospect.on == PASS:
        power = f"likely to detect a lift of {prospect.detectable_lift * 100:.0f} points or more"
    else:
        power = (
            f"likely to detect a lift in {prospect.on} of {prospect.detectable_lift:.2g} standard deviations or more"
        )
    cost = "cost unknown until this agent has run" if prospect.usd is None else f"about {dollars(prospect.usd)}"
    attempts = ("up to " if prospect.is_sequential else "") + plural(prospect.attempts, "attempt")
    return [
        ["      ", dim(one_line(f"{', '.join(prospect.variants)} against {prospect.control}, in {where}", 300))],
        f"      {power} · {attempts} · {cost}",
    ]


def reuse_text(plan: Plan, actions: Mapping[int, Action], done: int = 0) -> str:
    verbs = Counter(action.verb for action in actions.values())
    counts = {"done": done, "adopted": verbs["adopt"], "to regrade": verbs["regrade"]}
    if plan.request.kind == "regrade":
        counts = {"kept": verbs["adopt"]}
    return " · ".join(f"{count:,} {words}" for words, count in counts.items() if count)


def plan_table(plan: Plan) -> list[Line]:
    rows: list[list[str | Styled]] = []
    for planned in plan.evaluations:
        each = planned.evaluation
        title, tags = " › ".join([each.file, *each.groups, each.name]), " ".join(planned.tags)
        for cell in planned.cells:
            attempts = f"{'up to ' * cell.sequential}{cell.size:,}"
            rows.append([title, cell.label, attempts, spell(cell.timeout), tags])
        if not planned.cells:
            rows.append([title, word(planned.mode), "0", "", tags])
    return table(["evaluation", "cell", "attempts", "timeout", "tags"], rows)


def action_lines(plan: Plan, actions: Mapping[int, Action]) -> Iterator[Line]:
    for experiment in plan.experiments:
        yield from heading(f"{experiment.id}  {experiment.description}".strip())
        for cell in (cell for cell in plan.cells if cell.experiment is experiment):
            yield f"  {cell.evaluation.id}"
            yield [dim("    " + " · ".join(f"{name} {value}" for name, value in _configuration(cell).items() if value))]
            for job in cell.jobs():
                action = actions[job.number]
                name = " ".join(filter(None, [job.case_key, f"#{job.n}"]))
                verb = Styled(action.verb.ljust(7), _COLOURS[action.verb])
                yield [f"    {name}  ", verb, f"  {action.reason}"]


def _configuration(cell: Cell) -> dict[str, Any]:
    return {
        "cell": cell.key,
        "model": cell.agent.model,
        "runs": cell.runs,
        "timeout": spell(cell.timeout),
        "gate": cell.gate,
        "egress": plain(cell.egress),
        "flags": plain(cell.flags),
    }


def lifecycle_of(cell: Cell, config: Config) -> list[str]:
    experiment, environment, boxed = cell.experiment, cell.environment, needs_sandbox(cell)
    placed = [name for name in ("rules", "skills", "mcp") if getattr(environment, name)]
    steps = [
        cell.agent.provider and f"install the agent {cell.agent.id}, unless it is cached",
        config.setup and "the config's setup, once",
        experiment and experiment.setup and "experiment setup, once",
        environment.files and f"lay out the files of {environment.name!r}, unless they are cached",
        *(f"environment setup, unless it is cached: {command}" for command in environment.setup),
        f"start a fresh {cell.sandbox.id} sandbox" + ("" if boxed else ", if it is used"),
        placed and f"place the {', '.join(placed)}",
        f"run the body of {cell.evaluation.id}: turns of {cell.agent.id}, and assertions",
        cell.judge and "ask the judge, when the body does",
        "remove the sandbox",
        "record the attempt in the journal",
        experiment and experiment.teardown and "experiment teardown, once",
        config.teardown and "the config's teardown, once",
    ]
    return [step for step in steps if isinstance(step, str) and step]


def lifecycle_lines(plan: Plan) -> Iterator[Line]:
    for experiment in plan.experiments:
        for cell in [cell for cell in plan.cells if cell.experiment is experiment][:1]:
            yield from heading(f"One attempt of {cell.label}")
            yield from (f"  {number}. {step}" for number, step in enumerate(lifecycle_of(cell, plan.config), 1))


def plan_document(plan: Plan, estimate: Forecast, actions: Mapping[int, Action], lifecycle: bool) -> dict[str, Any]:
    def cell_document(cell: Cell) -> dict[str, Any]:
        attempts = []
        for job in cell.jobs():
            verb, reason, adopted, _ = actions.get(job.number, _ALWAYS)
            action = {"action": verb, "reason": reason, "carriedFrom": adopted and adopted.carried_from}
            attempts.append({"case": job.case_key, "n": job.n, **action})
        about = {"key": cell.key, "experiment": cell.experiment and cell.experiment.id}
        steps = {"lifecycle": lifecycle_of(cell, plan.config)} if lifecycle else {}
        return {**about, "configuration": _configuration(cell), **steps, "attempts": attempts}

    evaluations = [
        {
            "id": planned.evaluation.id,
            "file": planned.evaluation.file,
            "groups": planned.evaluation.groups,
            "name": planned.evaluation.name,
            "tags": planned.tags,
            "mode": planned.mode,
            "timeoutSeconds": _number(planned.timeout),
            "cells": list(map(cell_document, planned.cells)),
        }
        for planned in plan.evaluations
    ]
    return {
        "schemaVersion": 1,
        "counts": _counts(plan),
        "estimateSeconds": _number(estimate.seconds),
        "comparisons": estimate.prospects,
        "uncheckedGates": _unchecked_gates(plan),
        "evaluations": evaluations,
    }


def _number(value: float) -> float:
    return int(value) if value == int(value) else round(value, 3)
