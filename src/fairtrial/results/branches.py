"""Which stored runs stand for this commit, and which for the branch that it is compared with."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fairtrial.core.errors import UsageError, did_you_mean
from fairtrial.records.format import Origin, Request, StoredEvaluation, StoredPlan
from fairtrial.records.origins import OriginLookup, tracks_any
from fairtrial.records.record import read_plan, runs_folder
from fairtrial.results.allowances import how_to_allow, is_allowed
from fairtrial.results.index import read_index

_RUNS = """
    SELECT id, stopped_by = 'finished', commit_id, branch, dirty, pull_request
    FROM runs WHERE commit_id IS NOT NULL ORDER BY id DESC"""
_REF_PREFIX = re.compile(r"^(refs/heads/|refs/remotes/[^/]+/|(remotes/)?(origin|upstream)/)")
_NOT_WHOLE = "A regrade, and a run with --failed, --case or --where, do not count."


class Run(NamedTuple):
    id: str
    is_finished: bool
    origin: Origin


class Series(NamedTuple):
    """Runs that follow one another. A workflow may run the same evaluations in several."""

    suite: str | None
    experiment: str | None
    profile: str | None
    agents: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.suite or self.experiment or "run"

    @property
    def description(self) -> str:
        text = "`fairtrial run`"
        if self.suite or self.experiment:
            text = f"The {'suite' if self.suite else 'experiment'} {self.name}"
        flags = [f"--agent {agent}" for agent in self.agents]
        if self.profile:
            flags.append(f"--profile {self.profile}")
        return f"{text} with {' '.join(flags)}" if flags else text


class Part(NamedTuple):
    """The cells that one evaluation has in one series."""

    series: Series
    evaluation: str

    @property
    def identity(self) -> tuple[str | None, str | None, str]:
        """The same under any --agent or --profile."""
        return self.series.suite, self.series.experiment, self.evaluation


class Source(NamedTuple):
    run: Run
    request: Request
    part: Part

    def is_in(self, patterns: Sequence[str]) -> bool:
        return is_allowed(patterns, *self.part.identity)


class Declared(NamedTuple):
    """What a branch still has."""

    suites: set[str]
    experiments: set[str]
    evaluations: set[str]

    def has(self, part: Part) -> bool:
        suite, experiment, evaluation = part.identity
        if suite:
            return suite in self.suites
        return evaluation in self.evaluations and (experiment is None or experiment in self.experiments)


class Choice(NamedTuple):
    branch: str
    matches: list[tuple[Source | None, Source | None]]
    """The base's and the head's."""
    gaps: list[str]
    """As sentences, what one side lacks that it should have."""


def current_origin(root: Path) -> Origin:
    origin = OriginLookup(root).result()
    if origin is None:
        raise UsageError(
            f"The commit of {root} is not known. That takes a git repository with a commit, and a working git."
        )
    return origin


def stored_runs(root: Path) -> list[Run]:
    """Those that know their commit, newest first."""
    runs = []
    for run, is_finished, commit, branch, dirty, proposed in read_index(root, lambda db: db.execute(_RUNS).fetchall()):
        origin = Origin(commit=commit, branch=branch, is_dirty=bool(dirty), is_pull_request=bool(proposed))
        runs.append(Run(run, bool(is_finished), origin))
    return runs


def runs_of_commit(runs: Sequence[Run], here: Origin) -> list[Run]:
    """A new branch starts at a commit of its base, whose runs are not its own."""
    found = []
    for run in runs:
        origin = run.origin
        is_same_place = (origin.branch, origin.is_pull_request) == (here.branch, here.is_pull_request)
        is_undone = origin.is_dirty and not here.is_dirty
        if origin.commit == here.commit and (is_same_place or origin.branch is None) and not is_undone:
            found.append(run)
    if not found:
        raise _no_run(here, "")
    return found


def choose_runs(root: Path, here: Origin, branch: str, may_be_missing: Sequence[str]) -> Choice:
    runs = stored_runs(root)
    if not any(run.origin.branch == branch for run in runs):
        branch = _REF_PREFIX.sub("", branch)
    own = runs_of_commit(runs, here)
    if here.is_dirty and here.branch == branch and not here.is_pull_request:
        # The uncommitted changes are what is being compared.
        own = [run for run in own if run.origin.is_dirty]
    head = _newest(root, own)
    if not head:
        raise _no_run(here, f" {_NOT_WHOLE}" if own else "")
    on_branch = [run for run in runs if _is_of_branch(run.origin, branch) and run not in own]
    # Only at the newest commit, from which the head will have started.
    tried_out = {
        run.id for run in on_branch if run.origin.commit == on_branch[0].origin.commit and _was_a_trial(root, run)
    }
    on_branch = [run for run in on_branch if run.id not in tried_out]
    expected = _expected(root, on_branch)
    base = _newest(root, [run for run in on_branch if run.is_finished], wanted={*head, *expected})
    if not base:
        raise _no_base(runs, branch)
    matches, gone = _matches(base, head, expected)
    gaps = []
    in_head = {part.series for part in head}
    for source in (source for source in gone if not source.is_in(may_be_missing)):
        what, name = _named(source.part, among=in_head)
        gaps.append(f"{what} ran on {branch} and has no run at this commit. {how_to_allow(name)}")
    newest = on_branch[0].origin.commit
    current = {part.series for part, source in base.items() if source.run.origin.commit == newest}
    for source in _outdated(matches, expected, newest):
        if not source.is_in(may_be_missing):
            what, name = _named(source.part, among=current)
            gaps.append(
                f"{what} has results on {branch} only at the older commit {source.run.origin.commit[:7]}, "
                f"and none at {newest[:7]}. {how_to_allow(name)}"
            )
    for old, new in matches:
        # It is not new, so it cannot pass for lack of a base.
        if old is None and new.part in expected:
            gaps.append(f"The evaluation {new.part.evaluation} has no finished run on {branch}.")
    dropped = [source for source in gone if source.run.is_finished]
    return Choice(branch, [*matches, *((source, None) for source in dropped)], list(dict.fromkeys(gaps)))


def _is_of_branch(origin: Origin, branch: str) -> bool:
    """A pull request's branch may have any name, as a fork's `main` does."""
    return origin.branch == branch and not origin.is_dirty and not origin.is_pull_request


def _was_a_trial(root: Path, run: Run) -> bool:
    """It had an untracked file that has been added since, so it ran with a part of the head's change."""
    with suppress(UsageError):
        origin = read_plan(runs_folder(root) / run.id).origin
        return origin is not None and tracks_any(root, origin.untracked)
    return False


def _no_run(here: Origin, hint: str) -> UsageError:
    place = f"Commit {here.commit[:7]}" + (f" on {here.branch}" if here.branch else "")
    return UsageError(f"{place} has no run of its own. Run the evaluations first, or see why they did not start.{hint}")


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


def _sources(root: Path, run: Run) -> list[Source]:
    # The index may still list a run whose plan has since been damaged.
    with suppress(UsageError):
        plan = read_plan(runs_folder(root) / run.id)
        return [Source(run, plan.request, part) for part in _whole_parts(plan)]
    return []


def _whole_parts(plan: StoredPlan) -> Iterator[Part]:
    request = plan.request
    if request.kind == "regrade" or request.failed or request.cases or request.where:
        return
    for evaluation in plan.evaluations:
        if not _has_only_some_cells(request, evaluation):
            for experiment in dict.fromkeys(cell.experiment for cell in evaluation.cells):
                yield Part(Series(request.suite, experiment, request.profile, request.agents), evaluation.id)


def _has_only_some_cells(request: Request, evaluation: StoredEvaluation) -> bool:
    """A filter that does not name the evaluation has chosen it by a cell's key."""
    title = " › ".join([evaluation.file, *evaluation.groups, evaluation.name])
    names = [text for text in request.filters if text not in evaluation.file]
    if any(text in title or text in evaluation.id for text in names):
        return False
    return any(text in cell.key for text in names for cell in evaluation.cells)


def _newest(root: Path, runs: Sequence[Run], wanted: set[Part] | None = None) -> dict[Part, Source]:
    """Older plans are not read once all that is wanted has been found."""
    found: dict[Part, Source] = {}
    for run in runs:
        for source in _sources(root, run):
            found.setdefault(source.part, source)
        if wanted and wanted <= found.keys():
            break
    return found


def _expected(root: Path, runs: Sequence[Run]) -> dict[Part, Source]:
    """What the branch runs today. Older commits add to the newest only while it may have run less than usual."""
    commits: dict[str, list[Run]] = {}
    for run in runs:
        commits.setdefault(run.origin.commit, []).append(run)
    declared = _declared(root, runs)
    expected: dict[Part, Source] = {}
    newer_selection = None
    for own in commits.values():
        sources = _newest(root, own).values()
        selection = {(each.part.series, _selection(each)) for each in sources}
        # Two commits that select alike show the branch's habit.
        if selection == newer_selection:
            break
        for source in sources:
            if declared.has(source.part):
                expected.setdefault(source.part, source)
        if sources and all(each.run.is_finished for each in sources):
            if not any(map(_selection, sources)):
                break
            newer_selection = selection
    return expected | _ran_earlier(root, runs, expected, declared)


def _declared(root: Path, runs: Sequence[Run]) -> Declared:
    """By the newest commit that can tell. An application's run knows only of suites, and the others of none."""
    declared = Declared(suites=set(), experiments=set(), evaluations=set())
    telling: dict[bool, str] = {}
    for run in runs:
        with suppress(UsageError):
            plan = read_plan(runs_folder(root) / run.id)
            is_app = plan.request.kind == "app"
            parts = list(_whole_parts(plan))
            if not parts or telling.setdefault(is_app, run.origin.commit) != run.origin.commit:
                continue
            declared.suites.update(plan.suites)
            declared.experiments.update(plan.experiments, filter(None, (part.series.experiment for part in parts)))
            declared.evaluations.update(plan.unselected, (each.id for each in plan.evaluations if each.cells))
    return declared


def _ran_earlier(
    root: Path, runs: Sequence[Run], expected: dict[Part, Source], declared: Declared
) -> dict[Part, Source]:
    """What the branch still declares, and last ran at an older commit."""
    found: dict[Part, Source] = {}
    known = {part.identity for part in expected}
    ran_whole: set[tuple[str | None, str | None]] = set()
    for run in runs:
        sources = _sources(root, run)
        for source in sources:
            part = source.part
            # A newer run with no filter shows all that its suite or experiment still covers.
            if part.identity not in known and part.identity[:2] not in ran_whole and declared.has(part):
                known.add(part.identity)
                found[part] = source
        if run.is_finished:
            ran_whole.update(source.part.identity[:2] for source in sources if not _selection(source))
    return found


def _selection(source: Source) -> tuple[str, ...]:
    """Empty when it ran every evaluation."""
    return (*source.request.filters, *(f"--tag {tag}" for tag in source.request.tags))


def _matches(
    base: dict[Part, Source], head: dict[Part, Source], expected: dict[Part, Source]
) -> tuple[list[tuple[Source | None, Source]], list[Source]]:
    """Each part of the head after its base, and what is expected and left over."""
    left: dict[tuple[str | None, str | None, str], list[Source]] = {}
    for part, source in expected.items():
        if part not in head:
            left.setdefault(part.identity, []).append(base.get(part, source))
    matches = []
    for part, source in sorted(head.items(), key=lambda item: item[1].run.id):
        old, others = base.get(part), left.get(part.identity, [])
        if part not in expected and len(others) == 1 and others[0].run.is_finished:
            # The change under test may be that of --agent or --profile.
            old = others.pop()
        matches.append((old, source))
    return matches, [source for sources in left.values() for source in sources]


def _outdated(
    matches: Sequence[tuple[Source | None, Source]], expected: dict[Part, Source], newest: str
) -> Iterator[Source]:
    """The branch may have improved since, and a head that undoes that would look no worse."""
    identities = {part.identity for part in expected}
    for old, _ in matches:
        if old and old.run.origin.commit != newest and old.part.identity in identities:
            yield old


def _named(part: Part, among: set[Series]) -> tuple[str, str]:
    """In words and for --allow-missing: the evaluation, or its series when all of that is lacking."""
    if part.series in among:
        return f"The evaluation {part.evaluation}", part.evaluation
    return part.series.description, part.series.name
