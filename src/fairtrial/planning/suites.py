"""Loads an application's suites, and lowers each case to an evaluation."""

import importlib
import importlib.util
from collections.abc import Sequence
from pathlib import Path

from fairtrial.authoring.declaring import Evaluation
from fairtrial.authoring.steps import play
from fairtrial.authoring.suites import Suite, Suites
from fairtrial.core.callers import relative
from fairtrial.core.errors import UsageError
from fairtrial.planning.importing import explained, load_file, make_importable
from fairtrial.planning.selection import nearest


def configured_entry(root: Path) -> str:
    import tomllib

    manifest = root / "pyproject.toml"
    try:
        settings = tomllib.loads(manifest.read_text(encoding="utf-8-sig")) if manifest.is_file() else {}
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{manifest} is not valid TOML: {error}") from None
    entry = settings.get("tool", {}).get("fairtrial", {}).get("entry")
    if not isinstance(entry, str):
        raise UsageError(
            "Name the suites with --entry FILE_OR_MODULE, or `entry` under [tool.fairtrial] in pyproject.toml."
        )
    return entry


def load_suites(root: Path, entry: str, export: str) -> Suites:
    make_importable(root, root / "src")
    if ":" in entry:
        raise UsageError("--entry takes only the file or module. Name the object with --export.")
    is_file = entry.endswith(".py") or "/" in entry
    if is_file and not (root / entry).is_file():
        raise UsageError(f"The entry {entry} does not exist.")
    with explained(entry, root):
        module = _load_entry_file((root / entry).resolve(), root) if is_file else importlib.import_module(entry)
    suites = getattr(module, export, None)
    if not isinstance(suites, Suites):
        others = [name for name, value in vars(module).items() if isinstance(value, Suites)]
        found = (
            f"{export!r} in {entry} is not an Evals(...)"
            if hasattr(module, export)
            else f"{entry} has no export {export!r}"
        )
        raise UsageError(f"{found}." + (f" Try --export {others[0]}" if others else ""))
    suites.file = getattr(module, "__file__", None) or suites.file
    return suites


def _load_entry_file(file: Path, root: Path) -> object:
    """Under its real name, so that the application and the suites share their modules."""
    top = next((up for up in file.parents if up.name == "src" and up.is_relative_to(root)), None)
    if top is None:
        top = next(up for up in file.parents if not (up / "__init__.py").exists())
    make_importable(top)
    # A plain folder of the project is a package too, so its files may import each other relatively.
    return load_file(file, root if top == file.parent and top.name != "src" and file.is_relative_to(root) else top)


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
