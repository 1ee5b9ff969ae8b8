"""The commands that go on from an attempt."""

import shlex

from fairtrial.core.turns import Data
from fairtrial.records.format import EXACTLY, Request, StoredPlan
from fairtrial.viewer.open_run import Entry, OpenRun


class Command(Data):
    purpose: str
    line: str


def commands_for(run: OpenRun, entry: Entry) -> list[Command]:
    commands, name = [_rerun(run.record.plan, entry)], f"{run.id}/{entry.number}"
    if entry.attempt.built is not None:
        commands.append(_command("Open a shell in the workspace that it left", "shell", name))
    if entry.number in run.record.attempts:
        commands.append(_command("Read it in a terminal", "trace", name))
    return commands


def _rerun(plan: StoredPlan, entry: Entry) -> Command:
    request = plan.request
    evaluation, cell, case = entry.cell.evaluation, entry.cell.planned, entry.attempt.case
    flags = [] if case is None else [f"--case={case}"]
    flags += [f"--env={file}" for file in plan.env_files]
    if request.entry:
        export = [] if request.export == "evals" else [f"--export={request.export}"]
        suite = [f"--entry={request.entry}", *export, f"--suite={request.suite}"]
        return _command("Run it again, once", "app", "run", *suite, *flags, "--runs=1")
    if request.profile:
        flags.append(f"--profile={request.profile}")
    flags += [f"--sandbox={sandbox}" for sandbox in request.sandboxes]
    if cell.experiment is None:
        flags += [*(f"--agent={agent}" for agent in request.agents), *_task_flags(request), "--runs=1"]
        return _command("Run it again, once", "run", *_arguments(flags, evaluation.id + EXACTLY + cell.key))
    # An experiment would otherwise adopt this very attempt.
    if request.runs:
        flags.append(f"--runs={request.runs}")
    if not entry.attempt.counted:
        purpose = "Run what this case still lacks"
    elif case is not None:
        purpose, flags = "Give each attempt of this case a second try, which no rate counts", [*flags, "--rerun=all"]
    elif entry.attempt.outcome == "fail":
        purpose, flags = (
            "Give this evaluation's failures a second try, which no rate counts",
            [*flags, "--rerun=failed"],
        )
    else:
        purpose, flags = "Run this evaluation afresh, in place of its earlier attempts", [*flags, "--rerun=all"]
    return _command(purpose, "exp", *_arguments(flags, cell.experiment, evaluation.id + EXACTLY))


def _task_flags(request: Request) -> list[str]:
    values = {"tasks": request.tasks, "engine": request.engine, "pass-at": request.pass_at}
    flags = [f"--{name}={value}" for name, value in values.items() if value is not None]
    return flags + [f"--allow-env={name}" for name in request.allow_env]


def _arguments(flags: list[str], *names: str) -> list[str]:
    if any(name.startswith("-") for name in names):
        return [*flags, "--", *names]
    return [*names, *flags]


def _command(purpose: str, *words: str) -> Command:
    return Command(purpose, shlex.join(["fairtrial", *words]))
