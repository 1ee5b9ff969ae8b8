"""What tells stored cells and runs apart, for those who look for earlier work."""

import json

from fairtrial.core.trees import digest
from fairtrial.records.format import Request, StoredCell


def fingerprint(inputs: dict[str, str], sources: list[str]) -> str:
    return digest(json.dumps([inputs, sources], sort_keys=True))


def work_digest(cell: StoredCell) -> str:
    """Cells that differ in it cannot share an agent's work. Those that agree still may not."""
    inputs = {name: value for name, value in cell.inputs.items() if name not in ("judge", "flags", "sandbox")}
    code = cell.code and [cell.code.agent, cell.code.programs, cell.code.profile]
    return digest(json.dumps([inputs, code], sort_keys=True))


def body_digest(cell: StoredCell) -> str | None:
    return f"{cell.code.body} {cell.code.values}" if cell.code else None


def starts_afresh(request: Request) -> bool:
    """Its attempts replace all earlier ones. Not those of some cases, which may be picked by their results."""
    return request.rerun == "all" and not request.cases and not request.where
