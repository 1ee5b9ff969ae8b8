"""What a branch expects of the head: all that it still runs. Runs come in the order of `Branch.runs`."""

from collections.abc import Sequence
from typing import NamedTuple

from fairtrial.results.branches.parts import Identity, Part, Source, newest_sources, sources_of, without_repeats
from fairtrial.results.branches.runs import Run, by_commit


class Expectation(NamedTuple):
    parts: dict[Part, Source]
    """The head must have these."""
    alive: set[Identity]
    """These, and those that the branch now runs in another way. Their results age with each commit."""


class _Declared(NamedTuple):
    """What a branch still has."""

    suites: set[str]
    experiments: set[str]
    evaluations: set[str]

    def has(self, part: Part) -> bool:
        suite, experiment, evaluation = part.identity
        if suite:
            return suite in self.suites
        return evaluation in self.evaluations and (experiment is None or experiment in self.experiments)


def expectation_of(runs: Sequence[Run]) -> Expectation:
    declared = _declared(runs)
    recent = _ran_recently(runs, declared)
    alive = recent | _ran_earlier(runs, recent, declared)
    return Expectation(parts=_without_superseded(runs, alive), alive={part.identity for part in alive})


def _declared(runs: Sequence[Run]) -> _Declared:
    """By the newest commit that can tell. An application's run knows only of suites, and the others of none."""
    declared = _Declared(suites=set(), experiments=set(), evaluations=set())
    newest_commit_by_kind: dict[bool, str] = {}
    for run in runs:
        outline, commit = run.outline, run.origin.commit
        if outline.covered and newest_commit_by_kind.setdefault(outline.is_app, commit) == commit:
            declared.suites.update(outline.suites)
            declared.experiments.update(outline.experiments)
            declared.experiments.update(experiment for experiment, _ in outline.covered if experiment)
            declared.evaluations.update(outline.evaluations)
    return declared


def _ran_recently(runs: Sequence[Run], declared: _Declared) -> dict[Part, Source]:
    """Older commits add to the newest only while it may have run less than usual."""
    found: dict[Part, Source] = {}
    newer_selection = None
    for own in by_commit(runs).values():
        sources = newest_sources(own).values()
        selection = {(each.part.series, each.run.outline.selection) for each in sources}
        # Two commits that select alike show the branch's habit.
        if selection == newer_selection:
            break
        for source in sources:
            if declared.has(source.part):
                found.setdefault(source.part, source)
        if sources and all(each.run.is_finished for each in sources):
            if not any(each.run.outline.selection for each in sources):
                break
            newer_selection = selection
    return found


def _ran_earlier(runs: Sequence[Run], recent: dict[Part, Source], declared: _Declared) -> dict[Part, Source]:
    """What the branch still declares, and last ran at an older commit."""
    found: dict[Part, Source] = {}
    known = {part.identity for part in recent}
    ran_whole: set[tuple[str | None, str | None]] = set()
    for run in without_repeats(runs):
        for source in sources_of(run):
            identity = source.part.identity
            # A newer run with no filter shows all that its suite or experiment still covers.
            is_out_of_scope = (identity.suite, identity.experiment) in ran_whole
            if identity not in known and not is_out_of_scope and declared.has(source.part):
                known.add(identity)
                found[source.part] = source
        if run.is_finished and not run.outline.selection:
            ran_whole.update((run.outline.suite, experiment) for experiment, _ in run.outline.covered)
    return found


def _without_superseded(runs: Sequence[Run], parts: dict[Part, Source]) -> dict[Part, Source]:
    """A workflow may move an evaluation from a plain run to an experiment, or back."""
    ages = {commit: age for age, commit in enumerate(by_commit(runs))}
    in_plain_run: dict[str, int] = {}
    in_experiment: dict[str, int] = {}
    for run in without_repeats(runs):
        if run.is_finished and not run.outline.is_app:
            for experiment, evaluation in run.outline.covered:
                last_ran = in_experiment if experiment else in_plain_run
                last_ran.setdefault(evaluation, ages[run.origin.commit])
    kept = {}
    for part, source in parts.items():
        age = ages[source.run.origin.commit]
        other_way = in_plain_run if part.series.experiment else in_experiment
        if part.series.suite or other_way.get(part.evaluation, age) >= age:
            kept[part] = source
    return kept
