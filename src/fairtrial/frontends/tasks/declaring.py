"""`task_folders`: one evaluation for each task under a folder."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Unpack

from fairtrial.authoring.declaring import declared
from fairtrial.authoring.options import Options
from fairtrial.core import answers
from fairtrial.core.callers import from_caller
from fairtrial.core.durations import seconds
from fairtrial.core.errors import UsageError
from fairtrial.core.text import one_line
from fairtrial.frontends.tasks.body import TaskBody
from fairtrial.frontends.tasks.folder import TASK_FILE
from fairtrial.frontends.tasks.variables import HostVariables
from fairtrial.sandboxes.environment import strings

DEEPEST = 8
_OWN_PARTS = ("instruction.md", "environment", "tests")


def task_folders(
    folder: str | Path,
    /,
    *,
    pass_at: float = 1,
    allow_env: Sequence[str] = (),
    skip_refused: bool = False,
    **options: Unpack[Options],
) -> None:
    """Declare an evaluation for each Harbor task in or under the folder. `reference()` runs a task's solution.

    An attempt passes when its `reward` is at least `pass_at`, or with no such key when all its rewards are.
    `allow_env` names the variables of this machine that tasks may ask for.
    """
    if not isinstance(folder, str | Path):
        raise UsageError(f"task_folders() takes the path of a folder, not {folder!r}.")
    if type(pass_at) not in (int, float) or not abs(pass_at) <= sys.float_info.max:
        raise UsageError(f"pass_at must be a number, not {pass_at!r}.")
    if own := {"cases", "reference", "judge"} & options.keys():
        raise UsageError(
            f"task_folders() takes no {min(own)}=, since each task has its own instruction, solution and tests."
        )
    top = from_caller(folder)
    if not top.is_dir():
        raise UsageError(f"The folder of tasks {folder} does not exist (looked for {top}).")
    folders = list(_tasks_under(top, DEEPEST))
    if not folders:
        raise UsageError(f"There is no {TASK_FILE} in or under {top}.")
    variables = HostVariables(strings("allow_env", allow_env))
    timeout = seconds(options["timeout"]) if "timeout" in options else None
    is_unique = len({each.name for each in folders}) == len(folders)
    for each in folders:
        name = each.name if is_unique else str(each.relative_to(top))
        evaluation = declared(name if name.isprintable() else one_line(ascii(name)), options)
        body = evaluation.body = TaskBody(each, variables, pass_at, timeout)
        evaluation.place, evaluation.adapt, evaluation.is_skipped_if_refused = body.place, body.adapted, skip_refused
        answers.note_private(each)


def _tasks_under(folder: Path, depth: int) -> Iterator[Path]:
    """One that has lost its task.toml is among them, so that it is refused and not passed over."""
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise UsageError(f"{folder} cannot be searched for tasks: {error.strerror}.") from None
    names = {entry.name for entry in entries}
    if TASK_FILE in names or names.issuperset(_OWN_PARTS):
        yield folder
        return
    for entry in entries if depth else ():
        if entry.is_dir() and not entry.name.startswith(".") and entry.name != "node_modules":
            yield from _tasks_under(Path(entry.path), depth - 1)
