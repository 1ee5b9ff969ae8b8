"""The Python front end."""

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairtrial.authoring.config import Config, Experiment
from fairtrial.authoring.declaring import Body, Evaluation, collecting
from fairtrial.core.callers import Place, relative
from fairtrial.core.calling import accepts
from fairtrial.core.errors import InfraError, UsageError
from fairtrial.frontends.base import explained
from fairtrial.frontends.inputs import SourceFile
from fairtrial.frontends.python import answers, bodies, modules
from fairtrial.frontends.python.importing import load_entry, load_file, make_importable

if TYPE_CHECKING:
    from fairtrial.authoring.suites import Suites


class Python:
    def __init__(self) -> None:
        self._roots: set[Path] = set()

    def _load(self, file: Path, root: Path) -> dict[str, object]:
        if root not in self._roots:
            self._roots.add(root)
            make_importable(root, root / "src")
        with explained(file, root):
            return vars(load_file(file, root))

    def config(self, file: Path, root: Path) -> Config:
        config = self._load(file, root).get("config")
        if not isinstance(config, Config):
            raise UsageError(f"{file.name}:1: it must set `config = Config(...)`.")
        return config

    def evaluations(self, file: Path, root: Path) -> list[Evaluation]:
        with collecting() as collection:
            self._load(file, root)
        for group in collection.unused_groups:
            raise UsageError(f"{group.place.shown_from(root)}: a group is a block. Write: with group({group.name!r}):")
        for each in collection.evaluations:
            if each.body is None and each.marks.isdisjoint({"todo", "skip"}):
                raise UsageError(f"{each.place.shown_from(root)}: {each.name!r} has no body. Is an @ missing?")
        return collection.evaluations

    def experiment(self, file: Path, root: Path) -> Experiment | None:
        values = self._load(file, root)
        if isinstance(experiment := values.get("experiment"), Experiment):
            return experiment
        made_here = [each for each in values.values() if isinstance(each, Experiment) and each.place.file == str(file)]
        if made_here or "experiment" in values:
            line = made_here[0].place.line if made_here else 1
            raise UsageError(f"{relative(str(file), root)}:{line}: write `experiment = Experiment(...)`.")
        return None

    def exports(self, entry: str, root: Path) -> "tuple[str | None, Mapping[str, Suites | None]]":
        from fairtrial.authoring.suites import Suites

        make_importable(root, root / "src")
        with explained(entry, root):
            values = vars(load_entry(entry, root))
        exports = {name: value if isinstance(value, Suites) else None for name, value in values.items()}
        return values.get("__file__"), exports

    def note_answers(self, root: Path, evaluations: Sequence[Evaluation], files: Sequence[Path]) -> None:
        answers.note_in_modules(root, evaluations, files)

    def mistake_in(
        self, error: BaseException, evaluation: Evaluation, case: Mapping[str, Any] | None
    ) -> InfraError | None:
        from fairtrial.frontends.python.mistakes import is_mistake, mistake_of

        return mistake_of(error) if is_mistake(error, evaluation, case) else None

    def takes(self, body: Body, count: int) -> bool:
        return accepts(body, count)

    def uses_sandbox(self, body: Body) -> bool:
        return bodies.uses_sandbox(body)

    def calls_judge(self, body: Body) -> bool:
        return bodies.calls_judge(body)

    def description_of(self, body: Body) -> str:
        return inspect.getdoc(body) or ""

    def source_of(self, body: Body) -> str:
        try:
            return inspect.getsource(body)
        except (OSError, TypeError):
            return ""

    def place_of(self, function: object) -> Place | None:
        while hasattr(function, "__wrapped__") or hasattr(function, "func"):
            function = getattr(function, "__wrapped__", None) or getattr(function, "func", None)
        code = getattr(function, "__code__", None)
        return Place(code.co_filename, code.co_firstlineno) if code else None

    def modules(self) -> Mapping[str, SourceFile]:
        return modules.loaded_files()

    def code_digest(self, source: bytes, path: str) -> str:
        return modules.code_digest(source)
