"""From an evaluation's options to its cells."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from fairtrial import frontends
from fairtrial.authoring.config import Experiment
from fairtrial.authoring.declaring import Evaluation
from fairtrial.authoring.options import Compare, Settings, UntilDecided
from fairtrial.authoring.overlays import Overlay
from fairtrial.core.errors import UsageError
from fairtrial.inference.estimates import FEWEST_TO_COMPARE
from fairtrial.planning.plan import Cell, Planned
from fairtrial.records.format import StoredComparison
from fairtrial.sandboxes.default import default_sandbox
from fairtrial.sandboxes.environment import Environment
from fairtrial.sandboxes.search_paths import stacked

MOST_CELLS = 10_000
EMPTY = Environment("empty")


def with_cells(planned: Planned, settings: Settings, experiment: Experiment | None) -> Planned:
    """The new cells follow those that it has."""
    compare = settings.compare
    axes: dict[str, Sequence[Any]] = {
        "agent": settings.agent,
        "environment": settings.environment or [EMPTY],
        "sandbox": settings.sandbox or [default_sandbox()],
        "overlay": [None],
    }
    if compare:
        axes[compare.option] = compare.arms
    _check(planned.evaluation, settings, axes)
    runs = settings.runs or (FEWEST_TO_COMPARE if compare and not settings.cases else 1)
    cells, comparisons = list(planned.cells), list(planned.comparisons)
    groups: dict[tuple[int, ...], list[int]] = {}
    for agent, own_environment, sandbox, overlay in itertools.product(*axes.values()):
        others = {"agent": agent, "environment": own_environment, "sandbox": sandbox, "overlay": overlay}
        if compare:
            del others[compare.option]
            groups.setdefault(tuple(map(id, others.values())), []).append(len(cells))
        environment, env = own_environment, stacked(own_environment.env, settings.env)
        for each in filter(None, [settings.overlay, overlay]):
            environment, env = each.over(environment), stacked(env, each.parts.env)
        cell = Cell(
            evaluation=planned.evaluation,
            experiment=experiment,
            agent=agent,
            environment=environment,
            sandbox=sandbox,
            settings=settings,
            runs=runs.max if isinstance(runs, UntilDecided) else runs,
            sequential=isinstance(runs, UntilDecided),
            timeout=settings.timeout,
            gate=settings.gate,
            egress="proxy" if settings.egress is None else settings.egress,
            env=env,
            judge=settings.judge,
            reference=settings.reference,
            cases=settings.cases,
        )
        cells.append(cell)
    for control, *variants in groups.values():
        assert compare
        comparisons.append(_comparison(compare, control, variants))
    return replace(planned, timeout=settings.timeout, cells=tuple(cells), comparisons=tuple(comparisons))


def with_replaced_gate(planned: Planned, compare: Compare, replaced_by: str) -> Planned:
    """The evaluation has this `Compare`, but it runs with other arms."""
    lost = _comparison(compare, 0, []).unchecked(f"{replaced_by} replaced the arms")
    return replace(planned, unchecked_gates=(*planned.unchecked_gates, *lost))


def _comparison(compare: Compare, control: int, variants: list[int]) -> StoredComparison:
    return StoredComparison(
        control=control,
        variants=variants,
        min_lift=compare.min_lift,
        on=compare.on,
        margin=compare.margin,
        arms=["no overlay" if arm is None else _name_of(arm) for arm in compare.arms],
        follows_suite=compare.option == "overlay",
    )


def _name_of(member: Any) -> Any:
    if member is None:
        return ""
    return member.name if isinstance(member, Environment | Overlay) else member.id


def _check(evaluation: Evaluation, settings: Settings, axes: Mapping[str, Sequence[Any]]) -> None:
    name, body = repr(evaluation.name), evaluation.body
    assert body
    if not axes["agent"]:
        raise UsageError(f"{name} has no agent. Set agent= on it, on a group or in the config, or pass --agent.")
    for axis, members in axes.items():
        names = list(map(_name_of, members))
        for each in (each for each in names if not isinstance(each, str) or not each.isprintable()):
            raise UsageError(f"The {axis} of {name} is named {each!r}. That must be text on one line.")
        if len(set(names)) < len(names):
            fix = "Rename one." if axis in ("environment", "overlay") else "Give one of them an id=."
            raise UsageError(f"{name} has the {axis} {max(names, key=names.count)!r} twice. {fix}")
    if math.prod(map(len, axes.values())) > MOST_CELLS:
        raise UsageError(f"{name} has more than {MOST_CELLS:,} cells.")
    front_end = frontends.of(body)
    if not front_end.takes(body, 2 if settings.cases else 1):
        shape = "(c, case), since it has cases" if settings.cases else "(c), or be given cases="
        raise UsageError(f"The body of {name} must take {shape}.")
    if isinstance(settings.runs, UntilDecided) and not settings.compare:
        raise UsageError(f"{name} has runs=until_decided(...), and no compare= to decide. Give it a number of runs.")
    if settings.judge is None and front_end.calls_judge(body):
        raise UsageError(f'{name} calls c.judge() and has no judge. Set judge="anthropic:NAME", or a function.')
