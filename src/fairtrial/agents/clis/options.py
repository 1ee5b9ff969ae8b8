"""The options that every command-line agent takes, and their checks."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, TypedDict

from fairtrial.agents.clis.settings_files import Settings, leaves
from fairtrial.core.callers import from_caller
from fairtrial.core.errors import UsageError
from fairtrial.core.secrets import Secret


class CliOptions(TypedDict, total=False):
    version: str
    """An exact npm version, in place of the one that fairtrial pins."""
    effort: str
    """The reasoning effort, in the agent's own words."""
    args: Sequence[str]
    """More words for its command line."""
    settings: Mapping[str, Any]
    """Merged into its settings file in the sandbox's home."""
    base_url: str
    api_key: Secret
    headers: Mapping[str, str | Secret]
    """Added to each model call outside the sandbox, as a company's gateway may need."""
    executable: str | Path
    """A program of the host to mount, or a bare name to find inside the sandbox. Nothing is installed."""
    id: str


def checked_words(option: str, words: object) -> tuple[str, ...]:
    if not isinstance(words, list | tuple) or not all(isinstance(word, str) and "\0" not in word for word in words):
        raise UsageError(f'{option} must be a list with one string for each word, as in ["--flag", "value"].')
    return tuple(words)


def flags_in(args: Sequence[str]) -> set[str]:
    return {flag for flag, _ in flags_and_values(args)}


def flags_and_values(args: Sequence[str]) -> Iterator[tuple[str, str]]:
    """In one spelling, however they were written: `--approvalMode=plan`, `--approval-mode plan` or `-sread-only`."""
    for word, next_word in pairwise([*args, ""]):
        if long := re.fullmatch(r"(--[\w.-]+)(?:=(.*))?", word, re.DOTALL):
            yield re.sub("[A-Z]", r"-\g<0>", long[1]).lower(), next_word if long[2] is None else long[2]
        elif short := re.fullmatch(r"(-\w)=?(\S+|[\w.]+=.*)?", word, re.DOTALL):
            yield short[1], short[2] or next_word


def refuse_own_flags(args: Sequence[str], own: Collection[str]) -> None:
    if taken := sorted(flags_in(args).intersection(own)):
        raise UsageError(f"args has {taken[0]}, which fairtrial sets itself. The model and effort= are options.")


def checked_settings(settings: object, file: str) -> dict[str, Any]:
    """A copy, as the plain data that the file can hold."""

    def plain(value: object) -> object:
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, Secret):
            raise UsageError("settings go into the sandbox, so they take no secret(...). Use api_key= or headers=.")
        raise UsageError(f"settings must be plain data, and cannot hold a {type(value).__name__}.")

    if not isinstance(settings, Mapping):
        raise UsageError(f'settings must be a mapping. To bring a whole file, use files={{"~/{file}": Path(...)}}.')
    try:
        copy: dict[str, Any] = json.loads(json.dumps(settings, default=plain, allow_nan=False))
        if file.endswith(".toml"):
            import tomli_w

            tomli_w.dumps(copy)
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"settings cannot be written to ~/{file}: {error}") from None
    return copy


def settings_named(settings: Settings, args: Sequence[str]) -> set[str]:
    """By their dotted names, with those that Codex takes as `-c name=value`."""
    in_args = {value.partition("=")[0].strip() for flag, value in flags_and_values(args) if flag in ("-c", "--config")}
    return in_args | {name for name, _ in leaves(settings)}


def refuse_own_settings(names: Collection[str], own: Settings) -> None:
    """Ours would win, and the user would measure a setting that had no effect."""
    reserved = {"model.name", *(name for name, _ in leaves(own))}
    for name in sorted(names):
        if name == "model" or any(f"{name}.".startswith(f"{each}.") for each in reserved):
            raise UsageError(f"fairtrial sets {name} itself. The model, effort= and base_url= are options.")


def checked_executable(executable: str | Path | None) -> str | Path | None:
    """A path is a file of the host. A bare name stays text, and is found inside the sandbox."""
    if executable is None or (isinstance(executable, str) and "/" not in executable):
        return executable
    path = from_caller(executable).resolve()
    if not path.is_file():
        raise UsageError(f"The executable {path} does not exist.")
    return path
