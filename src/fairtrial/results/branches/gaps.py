"""As sentences, what the head or the base lacks that it should have."""

from collections.abc import Iterator, Sequence

from fairtrial.results.allowances import how_to_allow
from fairtrial.results.branches.expected import Expectation
from fairtrial.results.branches.parts import Matching, Part, Series, newest_sources
from fairtrial.results.branches.runs import Branch


def gaps_between(branch: Branch, matching: Matching, expected: Expectation, may_be_missing: Sequence[str]) -> list[str]:
    gaps = [
        *_not_in_head(branch, matching, may_be_missing),
        *_outdated(branch, matching, expected, may_be_missing),
        *_never_finished(branch, matching, expected),
    ]
    return list(dict.fromkeys(gaps))


def _not_in_head(branch: Branch, matching: Matching, may_be_missing: Sequence[str]) -> Iterator[str]:
    in_head = {new.part.series for _, new in matching.pairs}
    for source in matching.gone:
        if not source.is_in(may_be_missing):
            what, name = _named(source.part, among=in_head)
            yield f"{what} ran on {branch.name} and has no run at this commit. {how_to_allow(name)}"


def _outdated(
    branch: Branch, matching: Matching, expected: Expectation, may_be_missing: Sequence[str]
) -> Iterator[str]:
    """The branch may have improved since, and a head that undoes that would look no worse."""
    newest = branch.newest_commit
    current = newest_sources(run for run in branch.runs if run.is_finished and run.origin.commit == newest)
    current_series = {part.series for part in current}
    tried = newest_sources(branch.trials)
    for old, _ in matching.pairs:
        if not old or old.run.origin.commit == newest:
            continue
        if old.part.identity in expected.alive and not old.is_in(may_be_missing):
            what, name = _named(old.part, among=current_series)
            why = ", where its run had an untracked file that this commit adds" if old.part in tried else ""
            yield (
                f"{what} has results on {branch.name} only at the older commit {old.run.origin.commit[:7]}, "
                f"and none at {newest[:7]}{why}. {how_to_allow(name)}"
            )


def _never_finished(branch: Branch, matching: Matching, expected: Expectation) -> Iterator[str]:
    """It is not new, so it cannot pass for lack of a base."""
    for old, new in matching.pairs:
        if old is None and new.part in expected.parts:
            yield f"The evaluation {new.part.evaluation} has no finished run on {branch.name}."


def _named(part: Part, among: set[Series]) -> tuple[str, str]:
    """In words and for --allow-missing: the evaluation, or its series when all of that is lacking."""
    series = part.series
    if series in among:
        return f"The evaluation {part.evaluation}", part.evaluation
    if series.suite:
        what, name = f"The suite {series.suite}", series.suite
    elif series.experiment:
        what, name = f"The experiment {series.experiment}", series.experiment
    else:
        what, name = "`fairtrial run`", "run"
    flags = [f"--agent {agent}" for agent in series.agents]
    flags += [f"--sandbox {sandbox}" for sandbox in series.sandboxes]
    if series.profile:
        flags.append(f"--profile {series.profile}")
    if flags:
        what += f" with {' '.join(flags)}"
    return what, name
