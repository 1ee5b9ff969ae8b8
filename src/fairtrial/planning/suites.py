"""Loads an application's suites, and lowers each case to an evaluation."""

import json
from collections.abc import Sequence
from pathlib import Path

from fairtrial import frontends
from fairtrial.authoring.declaring import Evaluation
from fairtrial.authoring.steps import play
from fairtrial.authoring.suites import Suite, Suites
from fairtrial.core.callers import relative
from fairtrial.core.errors import UsageError
from fairtrial.core.languages import SUFFIXES
from fairtrial.planning.selection import nearest


def configured_entry(root: Path) -> str:
    import tomllib

    for name, parse, keys in (
        ("pyproject.toml", tomllib.loads, ("tool", "fairtrial", "entry")),
        ("package.json", json.loads, ("fairtrial", "entry")),
    ):
        manifest = root / name
        try:
            found = parse(manifest.read_text(encoding="utf-8-sig")) if manifest.is_file() else None
        except ValueError as error:
            raise UsageError(f"{manifest} is not valid {manifest.suffix[1:].upper()}: {error}") from None
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        if isinstance(found, str):
            return found
    raise UsageError(
        "Name the suites with --entry FILE_OR_MODULE, or `entry` under [tool.fairtrial] in pyproject.toml, "
        'or under "fairtrial" in package.json.'
    )


def is_entry_file(entry: str) -> bool:
    return entry.endswith(SUFFIXES) or "/" in entry


def load_suites(root: Path, entry: str, export: str) -> Suites:
    if ":" in entry:
        raise UsageError("--entry takes only the file or module. Name the object with --export.")
    if is_entry_file(entry) and not (root / entry).is_file():
        raise UsageError(f"The entry {entry} does not exist.")
    file, exports = frontends.for_file(entry).exports(entry, root)
    suites = exports.get(export)
    if suites is None and export == "evals":
        suites = exports.get("default")
    if suites is None:
        others = [name for name, value in exports.items() if value]
        maker = "an Evals(...)" if file is None or file.endswith(".py") else "made by createEvals(...)"
        found = f"{export!r} in {entry} is not {maker}" if export in exports else f"{entry} has no export {export!r}"
        raise UsageError(f"{found}." + (f" Try --export {others[0]}" if others else ""))
    suites.file = file or suites.file
    return suites


def select_suites(suites: Suites, names: Sequence[str], cases: Sequence[str]) -> list[Suite]:
    if cases and len(names) != 1:
        raise UsageError("--case needs --suite, once, since case ids are unique only within a suite.")
    ids = [suite.id for suite in suites.suites]
    for name in (name for name in names if name not in ids):
        raise UsageError(f"There is no suite {name!r}.{nearest(name, ids)}")
    chosen = [suite for suite in suites.suites if not names or suite.id in names]
    known = [case.id for case in chosen[0].cases]
    for case in (case for case in cases if case not in known):
        raise UsageError(f"The suite {names[0]!r} has no case {case!r}.{nearest(case, known)}")
    return chosen


def lowered(suites: Suites, suite: Suite, cases: Sequence[str], root: Path) -> list[Evaluation]:
    return [
        Evaluation(
            case.id,
            (suite.id,),
            [{"cases": [case]}],
            {"run"},
            case.place,
            play,
            f"{suite.id}/{case.id}",
            relative(suites.file, root),
            suites.setup,
            suites.cleanup,
        )
        for case in suite.cases
        if not cases or case.id in cases
    ]
