"""`exp list`."""

from typing import Any

from fairtrial.authoring.config import Config, Experiment
from fairtrial.authoring.declaring import Evaluation
from fairtrial.commands.session import Session
from fairtrial.core.values import plain
from fairtrial.planning.discovery import load_config, load_evaluations, load_experiments
from fairtrial.planning.planner import NothingSelected, plan_experiments
from fairtrial.planning.selection import select_experiments
from fairtrial.records.format import Request
from fairtrial.reporting.styles import table


def list_experiments(session: Session, selector: str | None) -> int:
    config, experiments = load_config(session.root), load_experiments(session.root)
    experiments = select_experiments(experiments, selector) if selector else experiments
    evaluations = load_evaluations(session.root, config) if experiments else []
    entries = [_entry(session, config, experiment, evaluations) for experiment in experiments]
    if session.terminal.settings.ui == "json":
        session.terminal.document({"schemaVersion": 1, "experiments": entries})
        return 0
    columns = ["id", "description", "agent", "model", "attempts", "evals"]
    rows = [
        [*("" if entry[name] is None else str(entry[name]) for name in columns), _labels(entry["labels"])]
        for entry in entries
    ]
    session.terminal.show_results(
        table([*columns, "labels"], rows) if rows else ["There is no experiment in experiments/."]
    )
    return 0


def _labels(labels: dict[str, Any]) -> str:
    return " ".join(f"{name}={value}" for name, value in labels.items())


def _entry(session: Session, config: Config, experiment: Experiment, evaluations: list[Evaluation]) -> dict[str, Any]:
    try:
        cells = plan_experiments(session.root, Request("exp"), config, [experiment], evaluations).cells
    except NothingSelected:
        cells = []
    agents = [cell.agent for cell in cells] or experiment.options.get("agent", [])
    return {
        "id": experiment.id,
        "description": experiment.description,
        "agent": ", ".join(dict.fromkeys(agent.id for agent in agents)),
        "model": ", ".join(dict.fromkeys(agent.model for agent in agents if agent.model)) or None,
        "runs": max((cell.runs for cell in cells), default=0),
        "attempts": sum(cell.size for cell in cells),
        "evals": len({cell.evaluation for cell in cells}),
        "labels": plain(experiment.labels),
    }
