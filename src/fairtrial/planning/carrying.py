"""Decides, for each attempt of an experiment, whether an earlier one can stand in for it."""

import json
import sqlite3
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Literal, NamedTuple

from fairtrial.planning.digests import MISSING, described_input, digest_now, loads_cases_only_to_run_them
from fairtrial.planning.fingerprints import case_digests, inputs_of, sources_of
from fairtrial.planning.plan import Cell, Plan
from fairtrial.planning.tracking import reachable
from fairtrial.results.index import fingerprint

Rerun = Literal["failed", "all"] | None


class Action(NamedTuple):
    reason: str
    source: str | None = None
    """The attempt to adopt. None to execute."""


def actions_for(plan: Plan, index: sqlite3.Connection, rerun: Rerun) -> dict[int, Action]:
    today = cache(lambda name: digest_now(plan.root, name))
    changed_reads = cache(partial(_changed_reads, index, plan.root, today))
    actions: dict[int, Action] = {}
    taken: set[str] = set()
    for cell in plan.cells:
        if plan.request.failed:
            actions |= {job.number: Action(f"--failed in {plan.request.failed.run}") for job in cell.jobs()}
        elif rerun == "all":
            actions |= {job.number: Action("--rerun all") for job in cell.jobs()}
        else:
            actions |= _cell_actions(cell, plan.root, index, rerun, changed_reads, taken)
    return actions


def _cell_actions(
    cell: Cell,
    root: Path,
    index: sqlite3.Connection,
    rerun: Rerun,
    changed_reads: Callable[..., list[str]],
    taken: set[str],
) -> dict[int, Action]:
    assert cell.experiment
    inputs, digests = inputs_of(cell, root), case_digests(cell, root) or {}
    waiting = {(job.case_key, job.n): job.number for job in cell.jobs()}
    actions: dict[int, Action] = {}
    excuses: dict[int, str] = {}
    usual = None
    # A --failed run gave only failures a second try, so adopting from it would raise the pass rate.
    earlier = index.execute(
        """SELECT id, run, fingerprint = :now, inputs FROM cells
           WHERE evaluation = :evaluation AND executed AND experiment = :experiment AND (cell = :cell OR :alone)
             AND run NOT IN (SELECT id FROM runs WHERE failed_in IS NOT NULL)
           ORDER BY run DESC""",
        {
            "now": fingerprint(inputs, sources_of(cell)),
            "evaluation": cell.evaluation.id,
            "experiment": cell.experiment.id,
            "cell": cell.key,
            # With one cell there is no doubt which earlier cell it was, though its key has changed.
            "alone": all(len(cell.options.get(axis, [0])) == 1 for axis in ("agent", "environment", "sandbox"))
            and not cell.options.get("compare"),
        },
    )
    for cell_id, run, same_settings, old_inputs in earlier:
        if not same_settings and usual:
            continue
        changed = _changed_settings(inputs, json.loads(old_inputs))
        files = changed_reads(run, tuple(sources_of(cell)))
        # The experiment's file is no news when the setting that was edited in it is named.
        changed += [described_input(name) for name in files if not changed or name != f"file:{cell.experiment.file}"]
        if changed or not same_settings:
            usual = usual or f"changed: {_listed(changed or ['the evaluation moved'])}"
            continue
        usual = usual or "no earlier attempt"
        for number, case, case_digest, n, outcome, cause in index.execute(
            """SELECT number, case_key, case_digest, n, outcome, cause FROM attempt_rows
               WHERE cell_id = ? AND carried_from IS NULL AND regraded_from IS NULL""",
            [cell_id],
        ):
            source = f"{run}/{number}"
            if (ours := waiting.get((case, n))) is None or source in taken:
                continue
            if case_digest != digests.get(case):
                excuses.setdefault(ours, f"changed: the case {case!r}")
            elif outcome not in ("pass", "fail"):
                excuses.setdefault(ours, f"earlier attempt: {outcome}" if cause != "decided" else "no earlier attempt")
            else:
                again = outcome == "fail" and rerun
                actions[ours] = (
                    Action("--rerun: it failed") if again else Action(f"{outcome} in {run}, inputs unchanged", source)
                )
                taken.add(source)
                del waiting[case, n]
        if not waiting:
            break
    return actions | {ours: Action(excuses.get(ours) or usual or "no earlier attempt") for ours in waiting.values()}


def _changed_settings(now: dict[str, str], before: dict[str, str]) -> list[str]:
    return [name for name in {**now, **before} if now.get(name) != before.get(name)]


def _changed_reads(
    index: sqlite3.Connection, root: Path, today: Callable[[str], str], run: str, sources: tuple[str, ...]
) -> list[str]:
    def reads(reader: str) -> list[tuple[str, str]]:
        rows = index.execute("SELECT input, digest FROM reads WHERE run = ? AND reader = ?", [run, reader]).fetchall()
        # Each case has its own digest, so one edited row should cost one case.
        has_cases = reader == sources[0] and any(name.startswith("cases:") for name, _ in rows)
        by_row = has_cases and loads_cases_only_to_run_them(root / reader.removeprefix("file:"))
        return [(name, digest) for name, digest in rows if not (by_row and name.startswith("cases:"))]

    found = set(reachable(sources, reads))
    # A source that the earlier run never loaded, such as a new config file, was missing then.
    found |= {(name, MISSING) for name in set(sources) - dict(found).keys()}
    return sorted({name for name, digest in found if today(name) != digest})


def _listed(names: list[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
