"""From an evaluation's options to its cells."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from fairtrial.authoring.config import Experiment
from fairtrial.authoring.declaring import Evaluation
from fairtrial.authoring.options import UntilDecided
from fairtrial.core.calling import accepts
from fairtrial.core.errors import UsageError
from fairtrial.planning.bodies import calls_judge
from fairtrial.planning.plan import Cell, Planned
from fairtrial.records.format import StoredComparison
from fairtrial.results.sequential import FEWEST_TO_COMPARE
from fairtrial.sandboxes.default import default_sandbox
from fairtrial.sandboxes.environment import Environment

DEFAULT_TIMEOUT = 900.0
MOST_CELLS = 10_000
EMPTY = Environment("empty")


def add_cells(planned: Planned, options: Mapping[str, Any], experiment: Experiment | None) -> list[int]:
    """Returns the positions of the new cells."""
    evaluation, compare = planned.evaluation, options.get("compare")
    axes = {
        "agent": options.get("agent", []),
        "environment": options.get("environment", [EMPTY]),
        "sandbox": options.get("sandbox") or [default_sandbox()],
    }
    if compare:
        axes[compare.option] = compare.arms
    _check(evaluation, options, axes)
    runs = options.get("runs", FEWEST_TO_COMPARE if compare and "cases" not in options else 1)
    start = len(planned.cells)
    groups: dict[tuple[int, ...], list[int]] = {}
    for agent, environment, sandbox in itertools.product(*axes.values()):
        others = {"agent": agent, "environment": environment, "sandbox": sandbox}
        if compare:
            del others[compare.option]
            groups.setdefault(tuple(map(id, others.values())), []).append(len(planned.cells))
        cell = Cell(
            evaluation,
            experiment,
            agent,
            environment,
            sandbox,
            options,
            runs=runs.max if isinstance(runs, UntilDecided) else runs,
            sequential=isinstance(runs, UntilDecided),
            timeout=options.get("timeout", DEFAULT_TIMEOUT),
            gate=options.get("gate", "all"),
            egress=options.get("egress", "proxy"),
            env={**environment.env, **options["env"]},
            judge=options.get("judge"),
            reference=options.get("reference"),
            cases=options.get("cases"),
        )
        planned.cells.append(cell)
    for control, *variants in groups.values():
        planned.comparisons.append(StoredComparison(control, variants, compare.min_lift if compare else None))
    return list(range(start, len(planned.cells)))


def _check(evaluation: Evaluation, options: Mapping[str, Any], axes: Mapping[str, Sequence[Any]]) -> None:
    name, body = repr(evaluation.name), evaluation.body
    assert body
    if not axes["agent"]:
        raise UsageError(f"{name} has no agent. Set agent= on it, on a group or in the config, or pass --agent.")
    for axis, members in axes.items():
        names = [member.name if axis == "environment" else member.id for member in members]
        for each in (each for each in names if not isinstance(each, str) or not each.isprintable()):
            raise UsageError(f"The {axis} of {name} is named {each!r}. That must be text on one line.")
        if len(set(names)) < len(names):
            fix = "Rename one." if axis == "environment" else "Give one of them an id=."
            raise UsageError(f"{name} has the {axis} {max(names, key=names.count)!r} twice. {fix}")
    if len(axes["agent"]) * len(axes["environment"]) * len(axes["sandbox"]) > MOST_CELLS:
        raise UsageError(f"{name} has more than {MOST_CELLS:,} cells.")
    if not accepts(body, 2 if "cases" in options else 1):
        shape = "(c, case), since it has cases" if "cases" in options else "(c), or be given cases="
        raise UsageError(f"The body of {name} must take {shape}.")
    if isinstance(options.get("runs"), UntilDecided) and not options.get("compare"):
        raise UsageError(f"{name} has runs=until_decided(...), and no compare= to decide. Give it a number of runs.")
    if "judge" not in options and calls_judge(body):
        raise UsageError(f'{name} calls c.judge() and has no judge. Set judge="anthropic:NAME", or a function.')
