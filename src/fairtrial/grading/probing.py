"""Puts the probes into the grading sandbox, and makes a command load them."""

import json
import os
import re
import shlex
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

from fairtrial.core.diffs import FileChange
from fairtrial.sandboxes.box import Box

_REPORT_LIMIT = 64 * 2**20
_VITEST = "fairtrial_vitest.mjs"
_PYTHON_VERSIONS = range(8, 17)
_CARGO_TARGETS = ("UNKNOWN_LINUX_GNU", "UNKNOWN_LINUX_MUSL", "APPLE_DARWIN")


@cache
def _sources() -> dict[str, bytes]:
    files = Path(__file__).with_name("probes").iterdir()
    return {file.name: file.read_bytes() for file in files if not file.name.startswith("__")}


class Probes:
    def __init__(self, box: Box, has_junit: bool, wraps_node: bool) -> None:
        """`wraps_node` is for a script that sets NODE_OPTIONS anew, as Jest's recipe for ES modules does."""
        self._box, self._has_junit, self._wraps_node = box, has_junit, wraps_node
        self._folder = f"{box.home}/.fairtrial-{os.urandom(6).hex()}"

    async def install(self, site_folders: Iterable[str], watch_seconds: float, uncounted: Collection[str]) -> None:
        """`site_folders` are those of virtual environments. With `watch_seconds`, a runner says where it is stuck.

        The tests in `uncounted` are not to stop the others, or to fail the command.
        """
        box, folder = self._box, self._folder
        settings = {
            "workspace": box.workspace,
            "has_junit": self._has_junit,
            "watch_seconds": watch_seconds,
            "uncounted": list(uncounted),
        }
        files = {f"{folder}/{name}": source for name, source in _sources().items()}
        # Vitest 3 on Vite 6 loads a file from outside the project only if it takes it for a dependency.
        files[f"{folder}/node_modules/{_VITEST}"] = files.pop(f"{folder}/{_VITEST}")
        files[f"{folder}/settings.json"] = json.dumps(settings).encode()
        for name, probe, first in (("go", "go", ""), ("cargo", "cargo", ""), ("rustdoc", "cargo", "rustdoc")):
            start = shlex.join([box.python, "-I", "-S", f"{folder}/fairtrial_{probe}.py"])
            files[f"{folder}/{name}"] = f'#!/bin/sh\nexec {start} {first} "$@"\n'.encode()
        if self._wraps_node:
            option, path = shlex.quote(self._additions()["NODE_OPTIONS"][0]), shlex.quote(box.env.get("PATH", ""))
            start = f'NODE_OPTIONS={option}" $NODE_OPTIONS" exec "$(PATH={path} command -v node)" "$@"'
            files[f"{folder}/bin/node"] = f"#!/bin/sh\n{start}\n".encode()
        # A Makefile or a script may set PYTHONPATH anew, and these are read all the same.
        line = f"import sys; sys.path.append({folder!r}); import fairtrial_python\n".encode()
        users = [f"{box.home}/.local/lib/python3.{minor}/site-packages" for minor in _PYTHON_VERSIONS]
        for site in (*users, *site_folders):
            files[f"{site}/fairtrial.pth"] = line
        changes = [FileChange(path, "added", "file", 0o755, content) for path, content in files.items()]
        await box.files.put([*changes, FileChange(f"{folder}/reports", "added", "folder")])

    def _additions(self) -> dict[str, tuple[str, str]]:
        """For each variable that holds a list, our item and the separator."""
        additions = {
            "PYTHONPATH": (self._folder, ":"),
            "NODE_OPTIONS": (f"--require={json.dumps(f'{self._folder}/fairtrial_node.cjs')}", " "),
        }
        if not self._has_junit:
            additions["GOFLAGS"] = (f"-exec={self._folder}/go", " ")
        return additions

    def variables(self) -> dict[str, str]:
        variables = {"FAIRTRIAL_PROBES": self._folder}
        for name, (item, separator) in self._additions().items():
            variables[name] = separator.join(filter(None, [item, self._box.env.get(name)]))
        if self._wraps_node:
            variables["PATH"] = f"{self._folder}/bin:{self._box.env.get('PATH', '')}"
        if not self._has_junit:
            variables["RUSTDOC"] = f"{self._folder}/rustdoc"
            for processor in ("X86_64", "AARCH64"):
                for system in _CARGO_TARGETS:
                    variables[f"CARGO_TARGET_{processor}_{system}_RUNNER"] = f"{self._folder}/cargo"
        return variables

    def command(self, line: str) -> str:
        """Where the command sets one of our variables itself, our item goes in front of its value."""
        for name, (item, separator) in self._additions().items():
            assignment = rf"(^|[;&|(]\s*|\b(?:env|export) +)((?:\w+=[^\s'\"]* +)*){name}=(?!\S*\${{?{name}\b)"
            line = re.sub(assignment, r"\g<0>" + shlex.quote(item + separator).replace("\\", r"\\"), line)
        return line

    async def reports(self) -> list[bytes]:
        folder = f"{self._folder}/reports"
        paths = [f"{folder}/{name}" for name in sorted(await self._box.files.listing(folder))]
        contents = await self._box.files.contents(paths, _REPORT_LIMIT) if paths else {}
        return [contents.get(path, b"") for path in paths]
