"""Every input of a cell that can change a result, and the plan in its stored form."""

import json
import time
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

import fairtrial
from fairtrial import frontends
from fairtrial.core.callers import relative
from fairtrial.core.languages import CONFIGS
from fairtrial.core.trees import digest, tree_digest
from fairtrial.core.values import described, unpacked
from fairtrial.planning.plan import Cell, Plan
from fairtrial.planning.root import config_of
from fairtrial.records.format import FORMAT, StoredCell, StoredCode, StoredEvaluation, StoredPlan
from fairtrial.sandboxes.environment import Environment
from fairtrial.sandboxes.sources import Contents, current_contents, planned_contents


def value_digests(values: Mapping[str, object], root: Path) -> dict[str, str]:
    def opened(item: Any) -> object:
        if isinstance(item, Path):
            return relative(str(item), root)
        if isinstance(item, Mapping):
            return {described(key): each for key, each in item.items()}
        return described(item) if (inside := unpacked(item)) is item else inside

    encoder, digests = msgspec.json.Encoder(enc_hook=opened, order="sorted"), {}
    for name, value in values.items():
        try:
            digests[name] = digest(encoder.encode(value))
        except (TypeError, ValueError, RecursionError, OverflowError):
            digests[name] = digest(described(value).replace(str(root), ""))
    return digests


@cache
def _planned_inputs(environment: Environment) -> dict[str, object]:
    return _environment_inputs(environment, planned_contents(environment))


def current_environment_inputs(environment: Environment, root: Path) -> dict[str, str]:
    return value_digests(_environment_inputs(environment, current_contents(environment)), root)


def _environment_inputs(environment: Environment, files: Contents) -> dict[str, object]:
    """Not its name. A secret counts by its variable's name, and never by its value."""
    services = {"environment's services": repr(environment.services)} if environment.services else {}
    return services | {
        "environment's files": files.digest,
        "environment's setup": environment.setup,
        "environment's rules": environment.rules,
        "environment's skills": {
            name: tree_digest(folder, follow_links=True) for name, folder in environment.skills.items()
        },
        "environment's MCP servers": repr(environment.mcp),
    }


def inputs_of(cell: Cell, root: Path) -> dict[str, str]:
    values = {
        **cell.agent.describe(),
        **_planned_inputs(cell.environment),
        "sandbox": cell.sandbox.describe(),
        "judge": cell.judge and cell.judge.describe(),
        "flags": cell.flags,
        "timeout": cell.timeout,
        "egress": cell.egress,
        "env": {name: repr(value) for name, value in cell.env.items()},
        "fairtrial version": fairtrial.__version__,
    }
    if cell.agent.id == "reference" and cell.reference and cell.reference.needs_sandbox:
        values |= cell.reference.describe()
    if cell.agent.plugin:
        values["the agent's package or options"] = cell.agent.plugin
    if cell.experiment:
        values["agent"] = _from_root(values["agent"], root)
    return value_digests(values, root)


def _from_root(command: object, root: Path) -> object:
    """A script on the host is named by its whole path, and an experiment adopts wherever the project is."""
    if isinstance(command, list | tuple):
        return [_from_root(word, root) for word in command]
    return command.replace(f"{root}/", "./") if isinstance(command, str) else command


@cache
def _config_name(root: Path) -> str:
    file = config_of(root)
    return file.name if file else CONFIGS[0]


def declaring_files(cell: Cell, root: Path) -> list[str]:
    files = [cell.evaluation.file, _config_name(root)]
    if cell.experiment:
        files.append(cell.experiment.file)
    return files


def case_digests(cell: Cell, root: Path) -> dict[str, str] | None:
    return value_digests({str(case["key"]): case for case in cell.cases}, root) if cell.cases else None


def stored_plan(plan: Plan, code_of: Callable[[Cell], StoredCode | None]) -> StoredPlan:
    """It gets its id when its run is made."""
    digests: dict[int, dict[str, str] | None] = {}

    def stored(cell: Cell) -> StoredCell:
        if id(cell.cases) not in digests:
            digests[id(cell.cases)] = case_digests(cell, plan.root)
        return StoredCell(
            key=cell.key,
            experiment=cell.experiment.id if cell.experiment else None,
            agent=cell.agent.id,
            model=cell.agent.model,
            environment=cell.environment.name,
            environment_at=cell.environment.place.shown_from(plan.root) if cell.environment.mcp else None,
            sandbox=json.loads(json.dumps(cell.sandbox.describe())),
            egress=cell.egress if isinstance(cell.egress, str) else list(cell.egress),
            gate=cell.gate,
            runs=cell.runs,
            sequential=cell.sequential,
            cases=digests[id(cell.cases)],
            first=cell.first,
            inputs=inputs_of(cell, plan.root),
            sources=[f"file:{file}" for file in declaring_files(cell, plan.root)],
            code=code_of(cell),
        )

    evaluations = []
    for planned in plan.evaluations:
        each = planned.evaluation
        ask = planned.cells[0].settings.ask if planned.cells else None
        if not ask and each.body and plan.request.kind != "app":
            ask = frontends.of(each.body).description_of(each.body)
        evaluations.append(
            StoredEvaluation(
                id=each.id,
                file=relative(each.place.file, plan.root),
                line=each.place.line,
                groups=list(each.groups),
                name=each.name,
                tags=list(planned.tags),
                mode=planned.mode,
                ask=ask or "",
                cells=list(map(stored, planned.cells)),
                comparisons=list(planned.comparisons),
                unchecked_gates=list(planned.unchecked_gates),
                omissions=list(planned.omissions),
                is_partial=planned.is_partial,
                is_task=each.adapt is not None,
            )
        )
    created = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return StoredPlan(FORMAT, "", created, fairtrial.__version__, plan.request, evaluations)
