"""The TypeScript front end."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from fairtrial.authoring.config import Config, Experiment
from fairtrial.authoring.declaring import Body, Evaluation, collecting
from fairtrial.authoring.suites import Suites
from fairtrial.core.callers import Place, relative
from fairtrial.core.errors import InfraError, UsageError
from fairtrial.core.tracebacks import place_of
from fairtrial.core.trees import digest
from fairtrial.frontends.base import explained, sources
from fairtrial.frontends.inputs import Reach
from fairtrial.frontends.typescript import syntax
from fairtrial.frontends.typescript.answers import note_in_modules
from fairtrial.frontends.typescript.declarations import Declarations
from fairtrial.frontends.typescript.errors import JavaScriptError
from fairtrial.frontends.typescript.kept import Kept
from fairtrial.frontends.typescript.modules import TypeScriptFile
from fairtrial.frontends.typescript.reach import reach_of
from fairtrial.frontends.typescript.runner import Runner

_SANDBOX_CALLS = "exec|readFile|readBytes|writeFile|upload|runTests"
_MISSING_IMPORT = re.compile(r"TypeError: \(0 ?, _\w+\.([\w$]+)\) is not a function")
"""The compiler makes a field of the module out of each imported name."""
_FIRST_PARAMETER = re.compile(r"(?:async\b\s*)?(?:[\w$\s*]*\(\s*)?([\w$]+)")


class TypeScript:
    def __init__(self) -> None:
        self._files: dict[str, TypeScriptFile] = {}
        self._experiments: set[str] = set()
        self._reaches: dict[tuple[Place, str, str], Reach] = {}
        self.runner = Runner(Declarations(self))

    def _load(self, file: Path, root: Path) -> dict[str, Any]:
        """What the engine has made of each export, or None."""
        with explained(file, root):
            try:
                exports = self.runner.load(str(file))
            except UsageError as error:
                # Such as a missing Node, which belongs to no line.
                if place_of(error) is None:
                    raise UsageError(f"{relative(str(file), root)}: {error}") from None
                raise
        made = self.runner.declarations.made
        return {name: made[form["id"]] if form and form["$"] == "made" else None for name, form in exports.items()}

    def config(self, file: Path, root: Path) -> Config:
        config = self._load(file, root).get("default")
        if not isinstance(config, Config):
            raise UsageError(f"{file.name}:1: it must have `export default defineConfig({{ ... }})`.")
        return config

    def evaluations(self, file: Path, root: Path) -> list[Evaluation]:
        with collecting() as collection:
            self._load(file, root)
        return collection.evaluations

    def experiment(self, file: Path, root: Path) -> Experiment | None:
        if isinstance(experiment := self._load(file, root).get("default"), Experiment):
            self._experiments.add(str(file))
            return experiment
        for made in self.runner.declarations.made:
            if isinstance(made, Experiment) and made.place.file == str(file):
                raise UsageError(f"{made.place.shown_from(root)}: write `export default defineExperiment({{ ... }})`.")
        return None

    def exports(self, entry: str, root: Path) -> tuple[str | None, Mapping[str, Suites | None]]:
        file = (root / entry).resolve()
        values = self._load(file, root)
        return str(file), {name: value if isinstance(value, Suites) else None for name, value in values.items()}

    def note_answers(self, root: Path, evaluations: Sequence[Evaluation], files: Sequence[Path]) -> None:
        note_in_modules(root, files, self.modules())

    def mistake_in(
        self, error: BaseException, evaluation: Evaluation, case: Mapping[str, Any] | None
    ) -> InfraError | None:
        place = place_of(error)
        if not isinstance(error, JavaScriptError) or not place or place.file != evaluation.place.file:
            return None
        if error.thrown["name"] == "ReferenceError":
            return InfraError(str(error), cause="evaluation")
        if missing := _MISSING_IMPORT.search(str(error)):
            return InfraError(f"{missing[1]} is imported, but its module exports no such function.", cause="evaluation")
        return None

    def takes(self, body: Body, count: int) -> bool:
        """JavaScript lets a function leave out what it does not need."""
        return bool(_kept(body).form["arity"] <= count)

    def uses_sandbox(self, body: Body) -> bool:
        return ".toHaveFile(" in _kept(body).text or _calls(body, _SANDBOX_CALLS)

    def calls_judge(self, body: Body) -> bool:
        return _calls(body, "judge")

    def description_of(self, body: Body) -> str:
        return ""

    def source_of(self, body: Body) -> str:
        return _kept(body).text

    def place_of(self, function: object) -> Place | None:
        return _kept(function).place

    def modules(self) -> Mapping[str, TypeScriptFile]:
        for path, imports in self.runner.shared.imports.items():
            if path not in self._files:
                self._files[path] = TypeScriptFile(path, sources[path], imports)
            self._files[path].has_experiment = path in self._experiments
        return self._files

    def code_digest(self, source: bytes, path: str) -> str:
        return syntax.code_digest(source, path)

    def reach_of(self, kept: Kept) -> Reach:
        """The functions of a million cases are all written in one place."""
        key = (kept.place, kept.option, kept.loaded_in)
        if key not in self._reaches:
            self._reaches[key] = reach_of(kept, self._files or self.modules())
        reach = self._reaches[key]
        title = getattr(kept, "title", "")
        # The evaluations of one loop have one body, and none of them is another under a new name.
        return replace(reach, values=digest(title)) if reach.values and title else reach


def _kept(function: object) -> Kept:
    assert isinstance(function, Kept)
    return function


def _calls(body: Body, methods: str) -> bool:
    """Of its own `c`. A regex has an `exec` too."""
    text = _kept(body).text
    first = _FIRST_PARAMETER.match(text)
    code = re.sub(r"(?s)/\*.*?\*/|(?<![:'\"`])//[^\n]*", "", text)
    return first is not None and re.search(rf"(?<![\w$.'\"`]){re.escape(first[1])}\s*\.({methods})\(", code) is not None
