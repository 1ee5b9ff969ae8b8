"""The installed packages as inputs: Python's by what their installer recorded, and Node's by their files."""

import os
import platform
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from fairtrial.core.trees import digest
from fairtrial.reuse.files import Files
from fairtrial.reuse.memo import Memo

_INSTALLERS = ("pip", "setuptools", "wheel", "uv", "fairtrial")
"""Each machine has its own. fairtrial's version is an input of every cell."""
_VENV_NAMES = (".venv", "venv", "env")
# Scripts and the files of an editable install hold the machine's paths, and byte code has no hash.
_PORTABLE_LINE = re.compile(rb"(?m)^(?!\.\./|[^,/\n]*(?:\.dist-info/|\.pth,|__editable__|_editable_))(.*=.*),\d*\r?$")


def package_digests(memo: Memo) -> dict[str, str]:
    """Of this process."""
    return {"Python": platform.python_version(), **_in_folders(reversed(sys.path), memo)}


def _in_folders(folders: Iterable[str], memo: Memo) -> dict[str, str]:
    digests = {}
    for folder in folders:
        with suppress(OSError):
            for entry in os.listdir(folder or "."):
                if entry.endswith((".dist-info", ".egg-info")):
                    name, _, version = entry.rpartition(".")[0].partition("-")
                    name = name.lower().replace("_", "-").replace(".", "-")
                    if name not in _INSTALLERS and (known := _digest(f"{folder or '.'}/{entry}", version, memo)):
                        digests[name] = known
    return digests


def _digest(folder: str, version: str, memo: Memo) -> str:
    """Empty for an editable install, whose version may change with each commit. Its files count as the user's own."""
    record = f"{folder}/RECORD"
    try:
        files = memo.digest(record, os.stat(record), _recorded_files)
    except OSError:
        return version
    return files and f"{version} {files}"


def _recorded_files(record: str) -> str:
    with open(record, "rb") as file:
        text = file.read()
    lines = sorted(_PORTABLE_LINE.findall(text))
    if not lines and b".pth," in text:
        return ""
    return digest(b"\n".join(lines))


def programs_packages_digest(files: Files, project: Iterable[str]) -> str:
    """Of all that a program of the project could load. A lock file does not show what is installed or linked."""
    inside = (files.root / name for name in sorted(set(map(os.path.dirname, project))))
    digests = []
    for folder in dict.fromkeys([files.root, *files.root.parents, *inside]):
        if os.path.isdir(folder / "node_modules"):
            digests.append(files.of_folder(str(folder / "node_modules"), _is_loaded_by_node))
        if folder.is_relative_to(files.root):
            digests += [_of_venv(folder / name, files) for name in _VENV_NAMES if is_other_venv(folder / name)]
    return digest(" ".join(digests))


def program_digest(path: str, files: Files) -> str:
    """A package's program is often a thin script, which stays the same when the package is upgraded."""
    if not files.may_be_adopted or not path:
        return files.digest(path)
    real = Path(os.path.realpath(path))
    for venv in (Path(path).parent.parent, real.parent.parent):
        if is_other_venv(venv):
            return _of_venv(venv, files)
    package = next((folder for folder in real.parents[:3] if os.path.isfile(folder / "package.json")), None)
    if package is None or not os.path.islink(path) or package == files.root:
        return files.digest(path)
    # The project may lie inside the package that it evaluates, and counts by its own rules.
    apart = files.root.name if files.root.is_relative_to(package) else ""
    return files.of_folder(str(package), lambda name: name != apart and _is_loaded_by_node(name))


def is_other_venv(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg") and os.path.realpath(folder) != os.path.realpath(sys.prefix)


def _of_venv(folder: Path, files: Files) -> str:
    sites = sorted(folder.glob("lib/python*/site-packages"))
    packages = _in_folders(map(str, sites), files.memo)
    return digest(repr([[site.parent.name for site in sites], sorted(packages.items())]))


def _is_loaded_by_node(name: str) -> bool:
    """An installer keeps its times and this machine's paths in hidden files."""
    is_hidden = name.startswith(".") and name not in (".pnpm", ".prisma")
    return not is_hidden and not name.endswith((".map", ".d.ts", ".d.mts", ".d.cts"))
