"""The agent's settings for pytest that cannot turn a failure into a pass. They are given as options, beside ours."""

import posixpath
import re
import shlex
import tomllib
from collections.abc import Collection
from configparser import ConfigParser
from configparser import Error as IniError

from fairtrial.grading.code_text import as_text
from fairtrial.grading.snapshots import Snapshot
from fairtrial.grading.suite import TestSuite

_FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
_DEFAULTS = {
    "pythonpath": [],
    "python_files": ["test_*.py", "*_test.py"],
    "python_classes": ["Test"],
    "python_functions": ["test"],
}
"""Of the lists that the agent may add to."""
_SINGLE = re.compile(r"asyncio_\w+|anyio_mode|django_find_project|DJANGO_SETTINGS_MODULE|doctest_optionflags")
_OPTION = re.compile(r"(?<!\S)--(?:(?:import-mode|asyncio-mode|ds)[= ][\w.]+|doctest-modules)(?!\S)")


async def agents_pytest_options(ours: Snapshot, theirs: Snapshot, ruled: Collection[str], suite: TestSuite) -> str:
    """Its marks, and where the evaluation has no test in Python, what it takes to find and load the agent's."""
    options = []
    for folder in sorted(suite.command.folders):
        paths = [posixpath.normpath(posixpath.join(folder, name)) for name in _FILES]
        changed = [path for path in paths if path in ruled and path not in suite.hidden]
        if not changed:
            continue
        old, new = await _settings(ours, paths), await _settings(theirs, changed)
        if new.get("markers", "") not in old.get("markers", ""):
            options += ["-o", f"markers={old.get('markers', '')}\n{new['markers']}"]
        if "python" not in suite.languages:
            options += _for_loading(old, new, posixpath.join(ours.box.workspace, folder))
    return shlex.join(options)


def _for_loading(old: dict[str, str], new: dict[str, str], folder: str) -> list[str]:
    options = " ".join(_OPTION.findall(new.get("addopts", ""))).split()
    for key, value in new.items():
        if key in _DEFAULTS:
            items = [*(old.get(key, "").split() or _DEFAULTS[key]), *value.split()]
            if key == "pythonpath":
                # Otherwise pytest counts from a file of settings, which may not be there.
                items = [posixpath.join(folder, item) for item in items]
            options += ["-o", f"{key}={shlex.join(items)}"]
        elif _SINGLE.fullmatch(key) and key not in old:
            options += ["-o", f"{key}={value}"]
    return options


async def _settings(snapshot: Snapshot, paths: list[str]) -> dict[str, str]:
    """Those of the first file that has any, as an INI file would give them."""
    for path in filter(snapshot.is_file, paths):
        try:
            if settings := _read(path, as_text(await snapshot.read(path))):
                return {key: value for key, value in settings.items() if "\0" not in value and len(value) < 2**13}
        except (ValueError, AttributeError, RecursionError, IniError):
            continue
    return {}


def _read(path: str, text: str) -> dict[str, str]:
    if path.endswith(".toml"):
        document = tomllib.loads(text)
        table = document.get("pytest") or document.get("tool", {}).get("pytest", {})
        settings = {}
        for key, value in table.get("ini_options", table).items():
            settings[key] = "\n".join(map(str, value)) if isinstance(value, list) else str(value)
        return settings
    parser = ConfigParser(interpolation=None, strict=False)
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    parser.read_string(text)
    section = "tool:pytest" if path.endswith(".cfg") else "pytest"
    return dict(parser[section]) if section in parser else {}
