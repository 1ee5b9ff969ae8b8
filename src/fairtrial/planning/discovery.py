"""Finds and loads a project's config, evaluations and experiments."""

import re
from pathlib import Path

from fairtrial import frontends
from fairtrial.authoring.config import Config, Experiment
from fairtrial.authoring.declaring import Evaluation, collecting
from fairtrial.core.callers import relative
from fairtrial.core.errors import UsageError
from fairtrial.core.languages import EVAL_SUFFIXES, SUFFIXES, without_suffix
from fairtrial.planning.answers import note_answers, speaks_of_us
from fairtrial.planning.root import config_of
from fairtrial.planning.searching import files_matching
from fairtrial.records.format import Request


def load_config(root: Path) -> Config:
    file = config_of(root)
    return frontends.for_file(file).config(file, root) if file else Config()


def _eval_files(root: Path, config: Config) -> list[Path]:
    found = {
        file for pattern in config.include for file in files_matching(root, pattern) if _is_meant(file.name, pattern)
    }
    return sorted(found, key=str)


def _is_meant(name: str, pattern: str) -> bool:
    """A pattern with an open end also matches data and fixtures."""
    if pattern.endswith(SUFFIXES) or name.endswith(EVAL_SUFFIXES):
        return True
    return name.endswith(".py") and not pattern.endswith(".eval.*")


def load_evaluations(root: Path, config: Config) -> list[Evaluation]:
    files = _eval_files(root, config)
    evaluations: dict[str, Evaluation] = {}
    for file in files:
        name = relative(str(file), root)
        stem = without_suffix(name.removeprefix("evals/")).removesuffix(".eval")
        for evaluation in frontends.for_file(name).evaluations(file, root):
            evaluation.file, evaluation.id = name, "/".join([stem, *evaluation.groups, evaluation.name])
            if first := evaluations.get(evaluation.id):
                at, first_at = evaluation.place.shown_from(root), first.place.shown_from(root)
                raise UsageError(f"{at}: the id {evaluation.id!r} is repeated. It was first declared at {first_at}.")
            evaluations[evaluation.id] = evaluation
    if not evaluations:
        raise UsageError(f"No evaluations are in {', '.join(config.include)} under {root}. To start: fairtrial init")
    note_answers(root, list(evaluations.values()), files)
    return list(evaluations.values())


def load_tasks(root: Path, request: Request) -> list[Evaluation]:
    """Those of `--tasks`."""
    from fairtrial import task_folders

    assert request.tasks
    with collecting() as collection:
        pass_at = 1 if request.pass_at is None else request.pass_at
        task_folders(
            root / request.tasks, pass_at=pass_at, allow_env=request.allow_env, skip_refused=request.skip_refused
        )
    for evaluation in collection.evaluations:
        evaluation.file, evaluation.id = relative(str(root / request.tasks), root), evaluation.name
    return collection.evaluations


def _experiment_files(root: Path) -> list[Path]:
    """A Python project may keep scripts of its own there, which must not need Node, nor run."""
    files = [file for file in files_matching(root, "experiments/**/*") if file.name.endswith(SUFFIXES)]
    for_node = [file for file in files if file.suffix != ".py" and not file.name.endswith(".d.ts")]
    ours = set(filter(speaks_of_us, for_node))
    # An experiment may come from a helper's function, and so import nothing of ours.
    others = [file for file in for_node if file not in ours and _has_default_export(file)]
    if others and (ours or files_matching(root, "evals/**/*.eval.*ts") or files_matching(root, "fairtrial.config.*ts")):
        ours.update(others)
    return [file for file in files if file.suffix == ".py" or file in ours]


def _has_default_export(file: Path) -> bool:
    return re.search(rb"export\s+(default\b|\{[^}]*\bdefault\b)", file.read_bytes()) is not None


def experiment_names(root: Path) -> list[str]:
    """The id that each file under experiments/ would have. None is imported, so helpers are among them."""
    return [_experiment_id(relative(str(file), root)) for file in _experiment_files(root)]


def _experiment_id(file: str) -> str:
    return without_suffix(file.removeprefix("experiments/"))


def load_experiments(root: Path) -> list[Experiment]:
    """A file with no Experiment in it is a helper."""
    experiments: dict[str, Experiment] = {}
    for file in _experiment_files(root):
        name = relative(str(file), root)
        experiment = frontends.for_file(name).experiment(file, root)
        if experiment is None:
            continue
        if experiment.id:
            raise UsageError(f"{name}:1: its experiment is the very one that {experiment.file} has.")
        experiment.file, experiment.id = name, _experiment_id(name)
        if first := experiments.get(experiment.id):
            raise UsageError(f"{name}:1: {first.file} has the id {experiment.id!r} too. Rename one of them.")
        experiments[experiment.id] = experiment
    return [experiments[id] for id in sorted(experiments)]
