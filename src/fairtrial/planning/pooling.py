"""Which of the evaluations that share a `Compare` have one effect over them all."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from fairtrial.planning.plan import Cell, Planned
from fairtrial.records.format import StoredComparison


class _Task(NamedTuple):
    group: StoredComparison
    control: Cell


class _Pooled(NamedTuple):
    group: StoredComparison
    omission: str
    """Why it is in no effect over several evaluations, where a reader would expect one."""


def with_suites(evaluations: Sequence[Planned]) -> list[Planned]:
    """Each task is compared only with itself, so tasks need not have the same agent or sandbox to be pooled."""
    sharing: dict[Hashable, list[_Task]] = {}
    for planned in evaluations:
        for group in planned.comparisons:
            if group.declared:
                control = planned.cells[group.control]
                sharing.setdefault((control.settings.compare, control.experiment), []).append(_Task(group, control))
    pooled: dict[int, _Pooled] = {}
    for tasks in sharing.values():
        pooled.update(_pooled(tasks))
    return [_in_suites(planned, pooled) for planned in evaluations]


def _in_suites(planned: Planned, pooled: dict[int, _Pooled]) -> Planned:
    if not planned.comparisons:
        return planned
    comparisons, omissions = [], list(planned.omissions)
    for own in planned.comparisons:
        group, omission = pooled.get(id(own), _Pooled(own, ""))
        comparisons.append(group)
        if omission:
            omissions.append(omission)
    return replace(planned, comparisons=tuple(comparisons), omissions=tuple(omissions))


def _pooled(tasks: list[_Task]) -> Iterator[tuple[int, _Pooled]]:
    """Agents or sandboxes that some task runs side by side are rivals, and a mean over them would be true of none."""
    settings = [task.control.settings for task in tasks]
    compare = settings[0].compare
    assert compare
    has_own_agents = compare.option != "agent"
    rival_agents: set[str] = set()
    rival_sandboxes: set[str] = set()
    for each in settings:
        if has_own_agents and len(each.agent) > 1:
            rival_agents.update(agent.id for agent in each.agent)
        if len(each.sandbox) > 1:
            rival_sandboxes.update(sandbox.id for sandbox in each.sandbox)
    suites: dict[Hashable, list[_Task]] = {}
    for task in tasks:
        agent, sandbox = task.control.agent.id, task.control.sandbox.id
        key = (agent if agent in rival_agents else None, sandbox if sandbox in rival_sandboxes else None)
        suites.setdefault((*key, *task.group.arms), []).append(task)
    is_shared = len({task.control.evaluation for task in tasks}) > 1
    for members in suites.values():
        first = members[0].control
        setting = [first.experiment.id] if first.experiment else []
        if has_own_agents and all(task.control.agent.id == first.agent.id for task in members):
            setting.append(first.agent.id)
        if first.sandbox.id in rival_sandboxes:
            setting.append(first.sandbox.id)
        arms = ["/".join([*setting, arm]) for arm in members[0].group.arms]
        omission = ""
        if is_shared and len(members) == 1:
            omission = (
                f"{', '.join(arms[1:])} against {arms[0]} is in no effect over several evaluations, since no other "
                "evaluation of its Compare ran these arms. Agents and sandboxes that run side by side are kept apart"
            )
        suite = " ".join([str(compare.number), *arms])
        for task in members:
            yield id(task.group), _Pooled(replace(task.group, suite=suite, arms=arms), omission)
