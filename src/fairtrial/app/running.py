"""`fairtrial.run()`: its arguments become a command line."""

import math
import os
from collections.abc import Coroutine, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fairtrial.agents.base import Agent
from fairtrial.app.awaiting import MustBeAwaited
from fairtrial.app.child import run_command
from fairtrial.app.results import Results
from fairtrial.authoring.config import MOST_CONCURRENT, Budget
from fairtrial.authoring.options import positive
from fairtrial.core.errors import UsageError
from fairtrial.core.values import described
from fairtrial.sandboxes.base import Sandbox

Texts = str | Iterable[str]
AnyPath = str | os.PathLike[str]


def run(
    *filters: AnyPath,
    root: AnyPath | None = None,
    experiment: str | None = None,
    agent: Texts = (),
    sandbox: Texts = (),
    runs: int | None = None,
    tags: Texts = (),
    cases: str | int | Iterable[str | int] | None = None,
    where: Mapping[str, object] | None = None,
    failed: bool | str = False,
    resume: bool | str = False,
    tasks: AnyPath | None = None,
    profile: str | None = None,
    concurrency: int | None = None,
    budget: Budget | None = None,
    executor: str | None = None,
    env_files: AnyPath | Sequence[AnyPath] = (),
    environ: Mapping[str, str] | None = None,
    junit: AnyPath | None = None,
    quiet: bool = False,
    verbose: bool = False,
) -> Coroutine[Any, Any, Results]:
    """What `fairtrial run` does, or with `experiment` what `fairtrial exp` does. Await it.

    The project in `root`, or else around the working folder, loads afresh in a process of its own.
    A failed evaluation is a result. UsageError says that nothing ran, and RunError that the run could not go on.
    """
    agent, sandbox = _several(agent), _several(sandbox)
    _refuse_objects(agent, sandbox)
    if experiment is not None and (agent or sandbox or tasks):
        raise UsageError("An experiment brings its own agent, sandbox and evaluations. Leave those arguments out.")
    if experiment == "list":
        raise UsageError('"list" names no experiment. To see them: fairtrial exp list')
    if executor not in (None, "local", "ray"):
        raise UsageError(f'executor must be "local" or "ray", not {executor!r}.')
    flags: dict[str, Sequence[object]] = {
        "--agent": _texts("agent", agent),
        "--sandbox": _texts("sandbox", sandbox),
        "--runs": [None if runs is None else positive("runs", _native(runs))],
        "--tag": _texts("tags", tags),
        "--case": _keys(cases),
        "--where": list(_conditions(where)),
        "--failed": [_run_name("failed", _native(failed), newest="latest")],
        "--resume": [_run_name("resume", _native(resume), newest="")],
        "--tasks": _paths("tasks", tasks),
        "--profile": _texts("profile", profile),
        "--concurrency": [
            None if concurrency is None else positive("concurrency", _native(concurrency), MOST_CONCURRENT)
        ],
        **_budget_flags(budget),
        "--executor": [executor],
        "--env": _paths("env_files", env_files),
        "--junit": _paths("junit", junit),
    }
    words = ["-C", _folder(root), "run" if experiment is None else "exp"]
    words += [f"{flag}={value}" for flag, values in flags.items() for value in values if value is not None]
    if verbose:
        words.append("--verbose")
    words += ["--", *_texts("experiment", experiment), *_texts("A filter", list(filters))]
    return MustBeAwaited(run_command(words, _variables(environ), quiet), "fairtrial.run(...)")


def _refuse_objects(agent: list[Any], sandbox: list[Any]) -> None:
    for option, given in (("agent", agent), ("sandbox", sandbox)):
        if any(isinstance(each, Agent | Sandbox) or callable(each) for each in given):
            raise UsageError(
                f"{option} takes names, as --{option} does, since a resume could not make an object of yours again. "
                "Put it in a profile of the config, and pass profile=. "
                "For an agent that lives in this process, use fairtrial.app.Evals."
            )


def _native(value: Any) -> Any:
    """A value or a column of NumPy or pandas, as Python's own."""
    return value.tolist() if hasattr(type(value), "tolist") else value


def _several(value: object) -> list[Any]:
    value = _native(value)
    if value is None:
        return []
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable) or hasattr(value, "columns"):
        return [value]
    items = list(map(_native, value))
    return sorted(items, key=described) if isinstance(value, set | frozenset) else items


def _keys(cases: object) -> list[str]:
    keys = _several(cases)
    # It is most likely a search that found nothing, which must not run everything.
    if cases is not None and not keys:
        raise UsageError("cases is empty. To run every case, leave it out.")
    return _texts("cases", [str(key) if type(key) is int else key for key in keys])


def _texts(option: str, value: object) -> list[str]:
    texts = [os.fspath(each) if isinstance(each, os.PathLike) else each for each in _several(value)]
    for text in texts:
        if not isinstance(text, str) or "\0" in text:
            raise UsageError(f"{option} must be text, not {described(text)}.")
    return texts


def _paths(option: str, value: object) -> list[str]:
    """From the caller's working folder, and not from the project."""
    return [os.path.abspath(os.path.expanduser(text)) for text in _texts(option, value)]


def _folder(root: AnyPath | None) -> str:
    folder, *others = _paths("root", root) or [os.getcwd()]
    if others or not Path(folder).is_dir():
        raise UsageError(f"root must be a folder, and {root} is none.")
    return folder


def _conditions(where: Mapping[str, object] | None) -> Iterator[str]:
    if not isinstance(where, Mapping | None):
        raise UsageError(f'where must be a mapping, such as {{"language": "fr"}}, not {described(where)}.')
    for field, wanted in (where or {}).items():
        values = [None] if wanted is None else _several(wanted)
        if not values:
            raise UsageError(f"where has no value for {field!r}.")
        yield from _texts("where", [f"{field}={'null' if _is_missing(value) else value}" for value in values])


def _is_missing(value: object) -> bool:
    """In a table of pandas, a None of the rows has become NaN."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def _run_name(option: str, value: bool | str, newest: str) -> str | None:
    if isinstance(value, bool):
        return newest if value else None
    return next(iter(_texts(option, value)), None)


def _budget_flags(budget: Budget | None) -> dict[str, Sequence[object]]:
    if budget is None:
        return {}
    if not isinstance(budget, Budget):
        raise UsageError(f"budget must be a Budget(...), not {described(budget)}.")
    return {
        "--max-attempts": [budget.attempts],
        "--max-duration": [budget.seconds and f"{budget.seconds:f}s"],
        "--max-usd": [budget.usd],
        "--max-tokens": [budget.tokens],
    }


def _variables(environ: Mapping[str, str] | None) -> dict[str, str]:
    if not isinstance(environ, Mapping | None):
        raise UsageError(f"environ must be a mapping, not a {type(environ).__name__}.")
    for name, value in (environ or {}).items():
        # The value is not quoted, since it may be a key.
        if not (isinstance(name, str) and isinstance(value, str)) or "=" in name or "\0" in name + value:
            raise UsageError(f"environ maps the names of variables to text, and its entry {name!r} does not.")
    return {**os.environ, **(environ or {})}
