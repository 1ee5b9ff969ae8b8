"""Finds and loads a project's config, evaluations and experiments."""

import fnmatch
import os
from collections.abc import Iterator
from pathlib import Path

from fairtrial.authoring.config import Config, Experiment
from fairtrial.authoring.declaring import Evaluation, collecting
from fairtrial.core.callers import relative
from fairtrial.core.errors import UsageError
from fairtrial.planning.answers import note_answers
from fairtrial.planning.importing import explained, load_file, make_importable
from fairtrial.planning.root import CONFIG

_NEVER_SEARCHED = ("node_modules", "__pycache__", "site-packages")
_OTHER_LANGUAGES = (".eval.ts", ".eval.tsx", ".eval.mts", ".eval.js", ".eval.mjs")
_EXPERIMENTS = "experiments/**/*.py"


def load_config(root: Path) -> Config:
    make_importable(root, root / "src")
    if not (root / CONFIG).is_file():
        return Config()
    with explained(CONFIG, root):
        config = getattr(load_file(root / CONFIG, root), "config", None)
    if not isinstance(config, Config):
        raise UsageError(f"{CONFIG}:1: it must set `config = Config(...)`.")
    return config


def _matching(folder: str, parts: list[str], above: frozenset[str] = frozenset()) -> Iterator[str]:
    """A glob that follows links once, and stays out of hidden folders and installed packages."""
    part, rest = parts[0], parts[1:]
    try:
        entries = list(os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        raise UsageError(f"{folder} cannot be searched for evaluations: {error.strerror}.") from None
    if part == "**":
        yield from _matching(folder, rest or ["*"])
        above |= {os.path.realpath(folder)}
    for entry in entries:
        if entry.name != part and (entry.name.startswith(".") or entry.name in _NEVER_SEARCHED):
            continue
        if part == "**":
            if entry.is_dir() and os.path.realpath(entry.path) not in above:
                yield from _matching(entry.path, parts, above)
        elif fnmatch.fnmatchcase(entry.name, part):
            yield from _matching(entry.path, rest) if rest else [entry.path][entry.is_dir() :]


def _files(root: Path, *patterns: str) -> list[Path]:
    found = {file for pattern in patterns for file in _matching(str(root), pattern.removeprefix("./").split("/"))}
    return [Path(file) for file in sorted(found)]


def load_evaluations(root: Path, config: Config) -> list[Evaluation]:
    files = _files(root, *config.include, *{pattern.replace(".eval.py", ".eval.*[tj]s*") for pattern in config.include})
    evaluations: dict[str, Evaluation] = {}
    for file in files:
        name = relative(str(file), root)
        if name.endswith(_OTHER_LANGUAGES):
            raise UsageError(f"{name}: this kind of eval file is not supported. Write it in Python, as .eval.py.")
        for evaluation in _declared_in(file, name, root) if name.endswith(".py") else ():
            if first := evaluations.get(evaluation.id):
                at, first_at = evaluation.place.shown_from(root), first.place.shown_from(root)
                raise UsageError(f"{at}: the id {evaluation.id!r} is repeated. It was first declared at {first_at}.")
            evaluations[evaluation.id] = evaluation
    if not evaluations:
        raise UsageError(f"No evaluations are in {', '.join(config.include)} under {root}. To start: fairtrial init")
    note_answers(root, list(evaluations.values()), [file for file in files if file.suffix == ".py"])
    return list(evaluations.values())


def _declared_in(file: Path, name: str, root: Path) -> list[Evaluation]:
    with explained(file, root), collecting() as collection:
        load_file(file, root)
    for group in collection.unused_groups:
        raise UsageError(f"{group.place.shown_from(root)}: a group is a block. Write: with group({group.name!r}):")
    stem = name.removeprefix("evals/").removesuffix(".py").removesuffix(".eval")
    for evaluation in collection.evaluations:
        if evaluation.body is None and evaluation.marks.isdisjoint({"todo", "skip"}):
            raise UsageError(f"{evaluation.place.shown_from(root)}: {evaluation.name!r} has no body. Is an @ missing?")
        evaluation.file, evaluation.id = name, "/".join([stem, *evaluation.groups, evaluation.name])
    return collection.evaluations


def experiment_names(root: Path) -> list[str]:
    """The id that each file under experiments/ would have. None is imported, so helpers are among them."""
    return [_experiment_id(relative(str(file), root)) for file in _files(root, _EXPERIMENTS)]


def _experiment_id(file: str) -> str:
    return file.removeprefix("experiments/").removesuffix(".py")


def load_experiments(root: Path) -> list[Experiment]:
    """A file with no Experiment in it is a helper."""
    experiments = []
    for file in _files(root, _EXPERIMENTS):
        name = relative(str(file), root)
        with explained(file, root):
            values = vars(load_file(file, root))
        experiment = values.get("experiment")
        made_here = [each for each in values.values() if isinstance(each, Experiment) and each.place.file == str(file)]
        if not isinstance(experiment, Experiment):
            if made_here or "experiment" in values:
                raise UsageError(
                    f"{name}:{made_here[0].place.line if made_here else 1}: write `experiment = Experiment(...)`."
                )
            continue
        if experiment.id:
            raise UsageError(f"{name}:1: its experiment is the very one that {experiment.file} has.")
        experiment.file, experiment.id = name, _experiment_id(name)
        experiments.append(experiment)
    return sorted(experiments, key=lambda each: each.id)
