"""What a stored attempt says of the workspace that its agent left, and what it cannot say."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fairtrial.commands.trace import find_attempt
from fairtrial.core.diffs import FileChange, LeftOut
from fairtrial.core.errors import UsageError
from fairtrial.core.secrets import MASK
from fairtrial.core.text import listed, one_line
from fairtrial.records.artifacts import load_steps
from fairtrial.records.changes import Step
from fairtrial.records.format import Attempt, Request, StoredCell
from fairtrial.records.record import Record, read_record, runs_folder
from fairtrial.records.traces import DAMAGE

MOST_NAMED = 10


class LeftWorkspace(NamedTuple):
    root: Path
    attempt: Attempt
    request: Request
    evaluation: str
    cell: StoredCell
    steps: list[Step]


def left_workspace(root: Path, name: str) -> LeftWorkspace:
    record, attempt = find_attempt(root, name)
    # A replay that was refused at once has nothing of what the agent did.
    while not attempt.turns and (source := attempt.regraded_from) and source != attempt.id:
        if not (runs_folder(root) / source.partition("/")[0]).is_dir():
            break
        record, attempt = find_attempt(root, source)
    try:
        steps = load_steps(root, attempt)
    except (OSError, *DAMAGE):
        raise UsageError(
            f"{attempt.id} cannot be opened: its files in {attempt.artifacts} are gone or damaged."
        ) from None
    evaluation, cell = record.place_of(attempt.number)
    return LeftWorkspace(root, attempt, _first_request(record), evaluation.id, cell, steps)


def _first_request(record: Record) -> Request:
    while (source := record.plan.request.regrades) and (runs_folder(record.root) / source).is_dir():
        record = read_record(runs_folder(record.root) / source)
    return record.plan.request


def gaps_in(left: LeftWorkspace, remade: Path | None = None) -> Iterator[str]:
    """`remade` is a workspace in which the set-up commands have just run again."""
    attempt, files, folders = left.attempt, _last_changes(left.steps), _left_out(left.steps, remade)
    if not attempt.turns:
        yield "The agent had no turn, so this is the environment as it starts."
    elif attempt.built is None and any(turn.given for turn in attempt.turns):
        yield "Not restored, since older records lack it: what the body did before a turn."
    masked = [each.path for each in files if MASK in each.path or MASK.encode() in (each.content or b"")]
    unseen = [each for step in left.steps for each in step.diff.unseen]
    too_large = [each.path for each in files if each.lacks_content and not each.is_withheld]
    withheld = [each.path for each in files if each.is_withheld]
    caches = {each.folder.rpartition("/")[2] for each in folders if each.filling == "cache"}
    for what, names in (
        (
            "The agent's changes in these folders are not restored, since records leave them out",
            [each.folder for each in folders if each.filling != "cache"],
        ),
        ("Caches that are not restored", sorted(caches)),
        ("Not restored, since they were too large to record", too_large),
        ("Not restored, since they are compressed and may hold a secret", withheld),
        (f"Restored with {MASK} in place of a secret", masked),
        ("Not restored", list(dict.fromkeys(map(str, unseen)))),
    ):
        if names:
            yield f"{what}: {in_brief(names)}"


def in_brief(names: list[str]) -> str:
    return listed([one_line(name) for name in names], MOST_NAMED)


def _last_changes(steps: list[Step]) -> list[FileChange]:
    return list({change.path: change for step in steps for change in step.diff.recorded}.values())


def _left_out(steps: list[Step], remade: Path | None) -> list[LeftOut]:
    folders = {}
    for step in steps:
        for each in step.diff.left_out:
            if step.by_agent or remade is None or not (remade / each.folder).exists():
                folders[each.folder] = each
    return [each for each in folders.values() if each.remains]
