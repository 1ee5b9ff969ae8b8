"""Chooses the runs of both sides, and says what is missing from them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fairtrial.core.errors import UsageError, did_you_mean
from fairtrial.core.text import listed
from fairtrial.records.format import Origin
from fairtrial.records.repository import top_of_repository, tracked_among
from fairtrial.results.branches.expected import expectation_of
from fairtrial.results.branches.gaps import gaps_between
from fairtrial.results.branches.parts import Source, match_parts, newest_sources
from fairtrial.results.branches.runs import Branch, Run, find_branch, no_run, runs_of_commit, stored_name, stored_runs

_NOT_WHOLE = "A regrade, and a run with --failed, --case or --where, do not count."


class Choice(NamedTuple):
    branch: str
    matches: list[tuple[Source | None, Source | None]]
    """The base's and the head's."""
    gaps: list[str]


def choose_runs(root: Path, here: Origin, against: str, may_be_missing: Sequence[str]) -> Choice:
    runs = stored_runs(root)
    name = stored_name(runs, against)

    own = _own_runs(runs, here, name)
    head = newest_sources(own)
    if not head:
        raise no_run(here, f" {_NOT_WHOLE}" if own else "")

    own_ids = {run.id for run in own}
    branch = find_branch(root, [run for run in runs if run.id not in own_ids], name, here)
    if branch is None:
        raise _no_base(runs, name)
    base = newest_sources(run for run in branch.runs if run.is_finished)
    if not base:
        raise _only_trials(root, branch) if branch.trials else _no_base(runs, name)

    expected = expectation_of(branch.runs)
    matching = match_parts(base, head, expected.parts)
    only_in_base = [(source, None) for source in matching.gone if source.run.is_finished]
    gaps = [*gaps_between(branch, matching, expected, may_be_missing), *_withdrawn_trials(root, own, head.values())]
    return Choice(name, [*matching.pairs, *only_in_base], gaps)


def _own_runs(runs: Sequence[Run], here: Origin, branch: str) -> list[Run]:
    own = runs_of_commit(runs, here)
    if here.is_dirty and here.branch == branch and not here.is_pull_request:
        # The uncommitted changes are what is being compared.
        return [run for run in own if run.origin.is_dirty]
    return own


def _withdrawn_trials(root: Path, own: Sequence[Run], head: Iterable[Source]) -> Iterator[str]:
    """A file that the commit's earlier runs did not have, and that has gone again, may be what made the result."""
    top = top_of_repository(root) or root
    for run in {source.run.id: source.run for source in head}.values():
        new = set(run.origin.untracked) - set(own[-1].origin.untracked)
        if gone := sorted(path for path in new if not os.path.lexists(top / path)):
            yield f"The run {run.id} had {listed(gone, 5)} as untracked, which is gone. Run it again."


def _only_trials(root: Path, branch: Branch) -> UsageError:
    run = branch.trials[0]
    added = listed(tracked_among(root, run.origin.untracked), 5)
    return UsageError(
        f"The branch {branch.name!r} has no finished run to compare with. Its run {run.id} had {added} as untracked, "
        "which this commit adds, so it ran with a part of the change. Run the evaluations on that branch again."
    )


def _no_base(runs: Sequence[Run], branch: str) -> UsageError:
    branches = [run.origin.branch for run in runs if run.origin.branch and not run.origin.is_pull_request]
    if branch in branches:
        hint = f" This commit's own runs, and those with uncommitted changes or files, are no base. {_NOT_WHOLE}"
    else:
        hint = did_you_mean(branch, branches)
    return UsageError(
        f"The branch {branch!r} has no finished run to compare with.{hint} "
        "Run the evaluations on that branch, and keep its .fairtrial folder."
    )
