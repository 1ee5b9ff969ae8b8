"""How the inputs of two runs differ, as far as their records tell. They hold digests, so it names what and not how."""

from collections.abc import Iterator, Mapping

from fairtrial.core.text import listed, one_line, plural
from fairtrial.core.turns import Data
from fairtrial.records.format import StoredCell
from fairtrial.records.sittings import Sitting, read_sitting
from fairtrial.results.two_runs import Row, RunComparison
from fairtrial.reuse.changes import changed_settings
from fairtrial.viewer.open_run import Cell, OpenRun

MOST_NAMES = 20


class ChangedInput(Data):
    what: str
    detail: str


def changed_inputs(base: OpenRun, head: OpenRun, compared: RunComparison | None) -> list[ChangedInput]:
    changes = list(_in_repository(base, head))
    places: dict[str, dict[str, None]] = {}
    for row in compared.rows if compared else ():
        old, new = cells_of(row, base, head)
        for what in _in_cell(old.planned, new.planned):
            places.setdefault(what, {})[row.evaluation] = None
    for what, evaluations in places.items():
        changes.append(ChangedInput(one_line(what, 1000), f"in {_names(list(evaluations), 5)}"))
    before, after = (read_sitting(run.record.folder, 1) for run in (base, head))
    if before and after:
        changes += _in_process(before, after)
    else:
        changes.append(ChangedInput("perhaps code and files", "one of the runs has no record of them"))
    return changes


def cells_of(row: Row, base: OpenRun, head: OpenRun) -> tuple[Cell, Cell]:
    labels = row.comparison
    return base.cells_by_name[row.evaluation, labels.control], head.cells_by_name[row.evaluation, labels.variant]


def _in_repository(base: OpenRun, head: OpenRun) -> Iterator[ChangedInput]:
    old, new = base.record.plan.origin, head.record.plan.origin
    if not old or not new:
        return
    if old.commit != new.commit:
        yield ChangedInput("the commit", f"{old.commit[:7]} → {new.commit[:7]}")
    if files := _differing(old.digests, new.digests):
        yield ChangedInput("uncommitted changes", _names(files))


def _in_cell(old: StoredCell, new: StoredCell) -> Iterator[str]:
    plain = {
        "the experiment": (old.experiment, new.experiment),
        "the agent": (old.agent, new.agent),
        "the model": (old.model, new.model),
        "the environment": (old.environment, new.environment),
        "the gate": (old.gate, new.gate),
        "runs": (old.runs, new.runs),
    }
    named = [name for name, (before, after) in plain.items() if before != after]
    for name in named:
        before, after = ("none" if value is None else value for value in plain[name])
        yield f"{name}: {before} → {after}"
    for change in changed_settings(new, old, in_process=True):
        if f"the {change.what}" not in named:
            yield f"the {change.what}"
    if old.code and new.code:
        if old.code.body != new.code.body:
            yield "the evaluation's body"
        if old.code.agent != new.code.agent or old.code.programs != new.code.programs:
            yield "the agent's code"
        if old.code.judge != new.code.judge:
            yield "the judge's code"
    yield from _in_cases(old.cases or {}, new.cases or {})


def _in_cases(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    for verb, keys in (
        ("added", [key for key in new if key not in old]),
        ("left out", [key for key in old if key not in new]),
        ("edited", [key for key in new if key in old and old[key] != new[key]]),
    ):
        if keys:
            yield f"{plural(len(keys), 'case')} {verb}: {_names(keys, 10)}"


def _in_process(before: Sitting, after: Sitting) -> Iterator[ChangedInput]:
    old, new = before.snapshot, after.snapshot
    shared = old.modules.keys() & new.modules.keys()
    names = {"code": sorted(name for name in shared if old.modules[name].source != new.modules[name].source)}
    read = set()
    for use in ("read", "loaded", "checked", "judged", "imported"):
        earlier = before.seen(use)
        read |= {name for name, digests in after.seen(use).items() if earlier.get(name, digests) != digests}
    names["files that were read"] = sorted(read.difference(names["code"]))
    if old.is_broad and new.is_broad:
        names["variables"] = _differing(old.variables, new.variables)
        names["packages"] = _differing(old.packages, new.packages)
    for what, changed in names.items():
        if changed:
            yield ChangedInput(what, _names(changed))


def _differing(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    return sorted(name for name in {**old, **new} if old.get(name) != new.get(name))


def _names(names: list[str], most: int = MOST_NAMES) -> str:
    return one_line(listed(names, most), 3000)
