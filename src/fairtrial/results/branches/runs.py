"""Finds the stored runs of a commit and of a branch."""

import json
import re
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from fairtrial.core.errors import UsageError
from fairtrial.records.format import Origin
from fairtrial.records.origins import OriginLookup
from fairtrial.records.repository import known_history, parents_of_head, tracked_among
from fairtrial.results.index import read_index
from fairtrial.results.outlines import Outline

_RUNS = """
    SELECT id, stopped_by = 'finished', commit_id, branch, dirty, pull_request, untracked, modified, outline
    FROM runs JOIN outline_rows ON run = id ORDER BY id DESC"""
_REF_PREFIX = re.compile(r"^(refs/heads/|refs/remotes/[^/]+/|(remotes/)?(origin|upstream)/)")


class Run(NamedTuple):
    id: str
    is_finished: bool
    origin: Origin
    outline: Outline


class Branch(NamedTuple):
    name: str
    runs: list[Run]
    """Those that can be a base. The newest commit's come first, and within a commit the newest run."""
    newest_commit: str
    """The newest that ran, even if all its runs are trials."""
    trials: list[Run]
    """Each had an untracked file that the head has added, so it ran with a part of the head's change."""


def current_origin(root: Path) -> Origin:
    origin = OriginLookup(root).result()
    if origin is None:
        raise UsageError(
            f"The commit of {root} is not known. That takes a git repository with a commit, and a working git."
        )
    return origin


def stored_runs(root: Path) -> list[Run]:
    """Those that know their commit, newest first. Equal outlines are one object."""
    decode = cache(partial(msgspec.json.decode, type=Outline))
    runs = []
    for row in read_index(root, lambda index: index.execute(_RUNS).fetchall()):
        run, is_finished, commit, branch, is_dirty, is_pull_request, untracked, modified, outline = row
        origin = Origin(
            commit=commit,
            branch=branch,
            is_dirty=bool(is_dirty),
            is_pull_request=bool(is_pull_request),
            untracked=tuple(json.loads(untracked)),
            modified=tuple(json.loads(modified)),
        )
        runs.append(Run(run, bool(is_finished), origin, decode(outline)))
    return runs


def runs_of_commit(runs: Sequence[Run], here: Origin) -> list[Run]:
    """A new branch starts at a commit of its base, whose runs are not its own."""
    found = []
    for run in runs:
        origin = run.origin
        is_same_place = (origin.branch, origin.is_pull_request) == (here.branch, here.is_pull_request)
        is_undone = not set(origin.modified) <= set(here.modified)
        if origin.commit == here.commit and (is_same_place or origin.branch is None) and not is_undone:
            found.append(run)
    if not found:
        raise no_run(here)
    return found


def no_run(here: Origin, hint: str = "") -> UsageError:
    place = f"Commit {here.commit[:7]}" + (f" on {here.branch}" if here.branch else "")
    return UsageError(f"{place} has no run of its own. Run the evaluations first, or see why they did not start.{hint}")


def stored_name(runs: Sequence[Run], branch: str) -> str:
    """`origin/main` means `main`, unless a branch really has that name."""
    if any(run.origin.branch == branch for run in runs):
        return branch
    return _REF_PREFIX.sub("", branch)


def find_branch(root: Path, runs: Sequence[Run], name: str, here: Origin) -> Branch | None:
    """`runs` are newest first. None if none of them speaks for the branch."""
    commits = by_commit([run for run in runs if _speaks_for(run, name)])
    if not commits:
        return None
    newest, *older = _newest_first(root, commits, name, here)
    # Only at the newest commit, from which the head will have started.
    trials = [run for run in commits[newest] if tracked_among(root, run.origin.untracked)]
    kept = [run for run in commits[newest] if run not in trials]
    for commit in older:
        kept += commits[commit]
    return Branch(name, kept, newest, trials)


def by_commit(runs: Sequence[Run]) -> dict[str, list[Run]]:
    commits: dict[str, list[Run]] = {}
    for run in runs:
        commits.setdefault(run.origin.commit, []).append(run)
    return commits


def _speaks_for(run: Run, branch: str) -> bool:
    """A pull request's branch may have any name, as a fork's `main` does."""
    origin = run.origin
    return origin.branch == branch and not (origin.is_dirty or origin.is_pull_request or run.outline.is_narrowed)


def _newest_first(root: Path, commits: dict[str, list[Run]], branch: str, here: Origin) -> list[str]:
    """By ancestry where git knows it, and else by first run, since an old commit's job may be run again."""
    by_first_run = sorted(commits, key=lambda commit: commits[commit][-1].id, reverse=True)
    if len(commits) == 1:
        return by_first_run
    known = [commit for commit in known_history(root, branch) if commit in commits]
    ahead = []
    if target := _merge_target(root, commits, here):
        ahead = [target]
    elif known:
        # A commit that git does not show is either not fetched yet, or was dropped by a reset.
        # After a reset, the branch has run at an earlier commit again.
        last_run = commits[known[0]][0].id
        unknown = commits.keys() - known
        ahead = [commit for commit in by_first_run if commit in unknown and commits[commit][-1].id > last_run]
    return list(dict.fromkeys([*ahead, *known, *by_first_run]))


def _merge_target(root: Path, commits: dict[str, list[Run]], here: Origin) -> str | None:
    """A pull request's merge commit names the very commit that it was merged into, even in a shallow clone."""
    if not here.is_pull_request:
        return None
    parents = parents_of_head(root)
    if len(parents) == 2 and parents[0] in commits and parents[1] not in commits:
        return parents[0]
    return None
