"""Files that hold a runner's settings among much else. The agent's version is kept, with the environment's settings."""

import json
import posixpath
import re
import tomllib
from collections.abc import Collection
from configparser import ConfigParser
from configparser import Error as IniError
from typing import Any

from fairtrial.core.runner_files import NODE_RUNNER

_TOML_KEYS = {
    "pyproject.toml": (
        "tool.pytest",
        "tool.coverage",
        "tool.tox",
        "project.entry-points.pytest11",
        "tool.poetry.plugins.pytest11",
        "tool.uv.sources.pytest",
    ),
    "Cargo.toml": (
        "test",
        "profile.test",
        "package.autotests",
        "lib.test",
        "lib.doctest",
        "lib.harness",
        "workspace.default-members",
    ),
}
_INI_SECTION = re.compile(r"(tool:)?pytest|tox|testenv.*|coverage:.*")
_PACKAGE_KEYS = ("jest", "vitest", "babel", "mocha", "ava", "c8", "nyc", "config")
_DEPENDENCY_KEYS = ("dependencies", "devDependencies", "optionalDependencies", "overrides", "resolutions")
_HEADER = re.compile(r"(?m)^(?=[ \t]*\[\[?[\w\"' .:-]+\]\]?[ \t]*(?:[#;].*)?\r?$)")


def merged(path: str, ours: bytes | None, theirs: bytes, scripts: Collection[str]) -> bytes | None:
    """`theirs` itself when it changes none of those settings. `scripts` are those that the command runs.

    A version that cannot be read, or that the settings cannot be put into, gives way to the environment's.
    """
    name = posixpath.basename(path)
    try:
        if name == "package.json":
            return _package(json.loads(ours or b"{}"), theirs, scripts)
        our_text, their_text = (ours or b"").decode(), theirs.decode()
        if name in _TOML_KEYS:
            return _toml(our_text, their_text, _TOML_KEYS[name]).encode()
        if name == "go.mod":
            return _go_module(our_text, their_text).encode()
        return _ini(our_text, their_text).encode()
    except (ValueError, TypeError, AttributeError, RecursionError, IniError):
        return ours


def _package(ours: dict[str, Any], content: bytes, scripts: Collection[str]) -> bytes:
    package = json.loads(content)
    _take(package, ours, _PACKAGE_KEYS)
    # A package can import itself by its own name.
    if NODE_RUNNER.fullmatch(package.get("name", "")):
        _take(package, ours, ["name"])
    run = [f"{when}{name}" for name in ("test", *scripts) for when in ("pre", "", "post")]
    _take_within(package, ours, "scripts", run)
    for key in _DEPENDENCY_KEYS:
        names = [*package.get(key, ()), *ours.get(key, ())]
        _take_within(package, ours, key, [name for name in names if NODE_RUNNER.fullmatch(name)])
    return content if package == json.loads(content) else json.dumps(package, indent=2).encode()


def _take(target: dict[str, Any], source: dict[str, Any], keys: Collection[str]) -> None:
    for key in keys:
        if key in source:
            target[key] = source[key]
        else:
            target.pop(key, None)


def _take_within(target: dict[str, Any], source: dict[str, Any], table: str, keys: Collection[str]) -> None:
    values = target.get(table, {})
    _take(values, source.get(table, {}), keys)
    if values:
        target[table] = values


def _sections(text: str) -> list[tuple[str, str]]:
    """Each with its name. What stands before the first has none."""
    sections = []
    for section in _HEADER.split(text):
        header = re.match(r"\s*\[+(.*?)\]", section)
        sections.append((re.sub(r"[\"' ]", "", header[1]) if header else "", section.rstrip("\n") + "\n"))
    return sections


def _settings(text: str, keys: Collection[str]) -> list[object]:
    document, values = tomllib.loads(text), []
    for key in keys:
        value: Any = document
        for part in key.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        values.append(value)
    values.append([target for target in document.get("bin", ()) if {"test", "harness"} & target.keys()])
    return values


def _toml(ours: str, theirs: str, keys: Collection[str]) -> str:
    wanted = _settings(ours, keys)
    if _settings(theirs, keys) == wanted:
        return theirs

    def is_runners(table: str) -> bool:
        return any(f"{table}.".startswith(f"{key}.") for key in keys)

    def is_runners_line(table: str, line: str) -> bool:
        return f"{table}.{line.partition('=')[0].strip()}" in keys

    our_sections, text = _sections(ours), ""
    for table, section in _sections(theirs):
        if not is_runners(table):
            our_lines = dict(our_sections).get(table, "").splitlines(keepends=True)
            text += "".join(line for line in section.splitlines(keepends=True) if not is_runners_line(table, line))
            text += "".join(line for line in our_lines if is_runners_line(table, line))
    text += "".join(section for table, section in our_sections if is_runners(table))
    # TOML has other ways to write a table, and only a parser sees through them all.
    if _settings(text, keys) != wanted:
        raise ValueError
    return text


def _ini_settings(text: str) -> dict[str, dict[str, str]]:
    parser = ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    parser.read_string(text)
    settings = {name: dict(parser[name]) for name in parser.sections() if _INI_SECTION.fullmatch(name)}
    return settings | {"plugins": {"": parser.get("options.entry_points", "pytest11", fallback="")}}


def _ini(ours: str, theirs: str) -> str:
    wanted = _ini_settings(ours)
    if _ini_settings(theirs) == wanted:
        return theirs
    text = "".join(section for name, section in _sections(theirs) if not _INI_SECTION.fullmatch(name))
    text += "".join(section for name, section in _sections(ours) if _INI_SECTION.fullmatch(name))
    if _ini_settings(text) != wanted:
        raise ValueError
    return text


def _go_module(ours: str, theirs: str) -> str:
    """`ignore` takes folders out of `./...`."""
    directive = re.compile(r"(?m)^\s*ignore\b\s*(?:\([^)]*\)|.*)")
    if directive.findall(ours) == directive.findall(theirs):
        return theirs
    return "\n".join([directive.sub("", theirs), *directive.findall(ours), ""])
