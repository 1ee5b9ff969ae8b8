"""The unit in which two sides are matched: one evaluation, in one series of runs."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from fairtrial.results.allowances import is_allowed
from fairtrial.results.branches.runs import Run


class Series(NamedTuple):
    """Runs that follow one another. A workflow may run the same evaluations in several."""

    suite: str | None
    experiment: str | None
    profile: str | None
    agents: tuple[str, ...]
    sandboxes: tuple[str, ...]


class Identity(NamedTuple):
    """Of a part, the same under any --agent, --sandbox or --profile."""

    suite: str | None
    experiment: str | None
    evaluation: str


class Part(NamedTuple):
    """The cells that one evaluation has in one series."""

    series: Series
    evaluation: str

    @property
    def identity(self) -> Identity:
        return Identity(self.series.suite, self.series.experiment, self.evaluation)


class Source(NamedTuple):
    run: Run
    part: Part

    def is_in(self, patterns: Sequence[str]) -> bool:
        return is_allowed(patterns, *self.part.identity)


class Matching(NamedTuple):
    pairs: list[tuple[Source | None, Source]]
    """Each part of the head, after its base."""
    gone: list[Source]
    """What is expected, and the head lacks."""


def sources_of(run: Run) -> Iterator[Source]:
    outline = run.outline
    for experiment, evaluation in outline.covered:
        series = Series(outline.suite, experiment, outline.profile, outline.agents, outline.sandboxes)
        yield Source(run, Part(series, evaluation))


def without_repeats(runs: Iterable[Run]) -> list[Run]:
    """A run that is just like a newer one has nothing to add, and most are."""
    first: dict[object, Run] = {}
    for run in runs:
        first.setdefault((run.outline, run.is_finished), run)
    return list(first.values())


def newest_sources(runs: Iterable[Run]) -> dict[Part, Source]:
    found: dict[Part, Source] = {}
    for run in without_repeats(runs):
        for source in sources_of(run):
            found.setdefault(source.part, source)
    return found


def match_parts(base: dict[Part, Source], head: dict[Part, Source], expected: dict[Part, Source]) -> Matching:
    left: dict[Identity, list[Source]] = {}
    for part, source in expected.items():
        if part not in head:
            left.setdefault(part.identity, []).append(base.get(part, source))
    pairs = []
    for part, source in sorted(head.items(), key=lambda item: item[1].run.id):
        old, others = base.get(part), left.get(part.identity, [])
        if part not in expected and len(others) == 1 and others[0].run.is_finished:
            # The change under test may be that of --agent or --profile.
            old = others.pop()
        pairs.append((old, source))
    return Matching(pairs, gone=[source for sources in left.values() for source in sources])
