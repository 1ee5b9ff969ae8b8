"""The settings of a whole project, a profile and an experiment."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from fairtrial.authoring.options import Options, checked, positive
from fairtrial.core.callers import caller
from fairtrial.core.calling import accepts
from fairtrial.core.durations import seconds
from fairtrial.core.errors import UsageError
from fairtrial.core.secrets import Secret
from fairtrial.judging.models import model_provider, sampling
from fairtrial.sandboxes.environment import strings

MOST_CONCURRENT = 10_000
Hook = Callable[[], Any]


class Budget:
    """Reaching a limit stops the run, resumably. Dollars and tokens span its resumes, and the others count afresh."""

    def __init__(
        self,
        *,
        attempts: int | None = None,
        duration: float | str | None = None,
        usd: float | None = None,
        tokens: int | None = None,
    ) -> None:
        if usd is not None and not (type(usd) in (int, float) and usd > 0):
            raise UsageError(f"usd must be a number above 0, not {usd!r}.")
        self.attempts = None if attempts is None else positive("attempts", attempts, 10**9)
        self.seconds = None if duration is None else seconds(duration, "duration")
        self.tokens = None if tokens is None else positive("tokens", tokens, 10**15)
        self.usd = usd


class Analysis:
    """The model that explains a run's results. It never changes a verdict."""

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: Secret | None = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
    ) -> None:
        self.provider = model_provider(model, base_url, api_key)
        self.sampling = sampling(temperature, max_tokens)


def _optional(option: str, value: Any, kind: type) -> Any:
    if value is not None and not isinstance(value, kind):
        raise UsageError(f"{option} must be a {kind.__name__}(...), not {value!r}.")
    return value


def checked_hook(name: str, hook: Hook | None) -> Hook | None:
    if hook is None:
        return None
    if not (callable(hook) and accepts(hook, 0)):
        raise UsageError(f"{name} must be a function with no parameters.")
    inner = inspect.unwrap(hook)
    if inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner):
        raise UsageError(f"{name} has a `yield`, so calling it would run none of it. Write a setup and a teardown.")
    return hook


class _Level:
    def __init__(self, options: Options, concurrency: int | None, budget: Budget | None, *others: str) -> None:
        self.place = caller()
        self.options = checked(options, ["concurrency", "budget", *others])
        self.concurrency = None if concurrency is None else positive("concurrency", concurrency, MOST_CONCURRENT)
        self.budget: Budget | None = _optional("budget", budget, Budget)


class Profile(_Level):
    """Settings that `--profile NAME` lays over the config's."""

    def __init__(
        self, *, concurrency: int | None = None, budget: Budget | None = None, **options: Unpack[Options]
    ) -> None:
        super().__init__(options, concurrency, budget)


class Config(_Level):
    """`config = Config(...)` in fairtrial.config.py, or `defineConfig` in fairtrial.config.ts.

    `setup` runs once before the first attempt, and `teardown` once after the last, however the run ends.
    """

    def __init__(
        self,
        *,
        include: Sequence[str] = ("evals/**/*.eval.*",),
        concurrency: int | None = None,
        budget: Budget | None = None,
        profiles: Mapping[str, Profile] | None = None,
        analysis: Analysis | None = None,
        setup: Hook | None = None,
        teardown: Hook | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(options, concurrency, budget, "include", "profiles", "analysis", "setup", "teardown")
        self.setup = checked_hook("The config's setup", setup)
        self.teardown = checked_hook("The config's teardown", teardown)
        self.include = strings("include", include)
        if any(not pattern or pattern.startswith("/") or ".." in pattern.split("/") for pattern in self.include):
            raise UsageError("include takes patterns inside the project, such as 'evals/**/*.eval.*'.")
        self.profiles = dict(_optional("profiles", profiles, Mapping) or {})
        for name, profile in self.profiles.items():
            _optional(f"profiles[{name!r}]", profile or 0, Profile)
        self.analysis: Analysis | None = _optional("analysis", analysis, Analysis)


@dataclass(frozen=True)
class EvaluationInfo:
    """What an experiment's `evals` predicate is given."""

    id: str
    name: str
    file: str
    groups: tuple[str, ...]
    tags: tuple[str, ...]


class Experiment(_Level):
    """`experiment = Experiment(...)` in a file under experiments/."""

    def __init__(
        self,
        *,
        description: str = "",
        evals: Sequence[str] | Callable[[EvaluationInfo], bool] | None = None,
        flags: Mapping[str, Any] | None = None,
        labels: Mapping[str, Any] | None = None,
        concurrency: int | None = None,
        budget: Budget | None = None,
        setup: Hook | None = None,
        teardown: Hook | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(options, concurrency, budget, "description", "evals", "flags", "labels", "setup", "teardown")
        self.id = ""
        self.file = ""
        self.description = str(description)
        self.evals = evals if evals is None or callable(evals) else strings("evals", evals)
        self.flags = dict(_optional("flags", flags, Mapping) or {})
        self.labels = dict(_optional("labels", labels, Mapping) or {})
        self.setup = checked_hook("An experiment's setup", setup)
        self.teardown = checked_hook("An experiment's teardown", teardown)
