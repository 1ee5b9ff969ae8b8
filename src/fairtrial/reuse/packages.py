"""The installed packages as inputs: Python's by what their installer recorded, and Node's by their files."""

import os
import platform
import re
import sys
from collections.abc import Iterable
from contextlib import suppress

from fairtrial.core.trees import digest
from fairtrial.reuse.files import Files
from fairtrial.reuse.memo import Memo

_INSTALLERS = ("pip", "setuptools", "wheel", "uv", "fairtrial")
"""Each machine has its own. fairtrial's version is an input of every cell."""
# Scripts and the files of an editable install hold the machine's paths, and byte code has no hash.
_PORTABLE_LINE = re.compile(rb"(?m)^(?!\.\./|[^,/\n]*(?:\.dist-info/|\.pth,|__editable__|_editable_))(.*=.*),\d*\r?$")


def package_digests(memo: Memo) -> dict[str, str]:
    digests = {"Python": platform.python_version()}
    for folder in reversed(sys.path):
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


def node_packages_digest(files: Files, project: Iterable[str]) -> str:
    """A lock file does not show what is installed, patched, or linked from another folder."""
    beside = (files.root / os.path.dirname(name) for name in project if os.path.basename(name) == "package.json")
    folders = dict.fromkeys(folder / "node_modules" for folder in (files.root, *files.root.parents, *beside))
    return digest(" ".join(files.of_folder(str(folder), _is_loaded_by_node) for folder in folders if folder.is_dir()))


def _is_loaded_by_node(name: str) -> bool:
    """An installer keeps its times and this machine's paths in hidden files."""
    is_hidden = name.startswith(".") and name not in (".pnpm", ".prisma")
    return not is_hidden and not name.endswith((".map", ".d.ts", ".d.mts", ".d.cts"))
