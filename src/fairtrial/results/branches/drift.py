"""As sentences, how the checkout has drifted from the runs that are compared. The verdict on those runs stands."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from fairtrial.core.text import listed
from fairtrial.records.format import Origin
from fairtrial.records.record import Record
from fairtrial.records.repository import fork_point, head_contains, target_of_githubs_merge, top_of_repository


def drift_of_base(root: Path, here: Origin, branch: str, base: Sequence[Record], looks_worse: bool) -> Iterator[str]:
    commit = next(record.plan.origin.commit for record in reversed(base) if record.plan.origin)
    start, is_contained = f"The base ran at {commit[:7]}", head_contains(root, commit)
    effect = f"the changes of {branch} itself are part of each effect"
    fork = target_of_githubs_merge(root)
    if is_contained and not fork and (here.branch != branch or here.is_pull_request):
        fork = fork_point(root, branch)
    if fork not in ("", commit):
        yield f"{start}, and this commit starts from {fork[:7]}, so {effect}. Run the evaluations there."
    elif is_contained is False:
        yield f"{start}, which this commit does not contain, so {effect}. Merge {branch}, and run again."
    elif is_contained is None and looks_worse:
        yield f"{start}, which this shallow clone does not show. If this branch is behind {branch}, {effect}."


def drift_of_head(root: Path, here: Origin, head: Sequence[Record]) -> Iterator[str]:
    if edited := _edited_since(root, here, head):
        yield f"The head's results are from before the last edit of {listed(edited, 5)}. Run again to include it."


def _edited_since(root: Path, here: Origin, head: Sequence[Record]) -> list[str]:
    top, edited = top_of_repository(root) or root, []
    for path, found in here.digests.items():
        is_new = any(record.plan.origin and record.plan.origin.digests.get(path) != found for record in head)
        # A run may itself write to a tracked file, such as a database.
        if is_new and not any(record.may_have_written(top / path) for record in head):
            edited.append(path)
    return edited
