"""As sentences, how the checkout has drifted from the runs that are compared. The verdict on those runs stands."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from fairtrial.core.text import listed
from fairtrial.records.format import Origin
from fairtrial.records.origins import head_lacks, top_of_repository
from fairtrial.records.record import Record


def drift(root: Path, here: Origin, branch: str, base: Sequence[Record], head: Sequence[Record]) -> Iterator[str]:
    commits = dict.fromkeys(record.plan.origin.commit for record in reversed(base) if record.plan.origin)
    if ahead := next((commit for commit in commits if head_lacks(root, commit)), None):
        yield (
            f"The base ran at {ahead[:7]}, which this commit does not contain, so the changes of {branch} itself "
            f"are part of each effect. Merge {branch}, and run again."
        )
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
