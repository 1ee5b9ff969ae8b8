"""Installed packages. The agent's come along, but for the test runner's own."""

import json
import posixpath
import re
from collections.abc import Collection

from fairtrial.core.runner_files import NODE_RUNNER, PYTHON_RUNNER, PYTHON_RUNNER_NEEDS
from fairtrial.grading.snapshots import Snapshot

SITE = re.compile(r"((?:.*/)?lib(?:64)?/(?:python|pypy)[^/]*/(?:site|dist)-packages)(?:/([^/]+)|$)")
_NODE_PACKAGE = re.compile(r"(?:.*/)?node_modules/((?:@[^/]+/)?[^/@.][^/]*)")
_DOWNLOADS = re.compile(r"(^|/)(\.cargo/(registry|git)|go/pkg/mod|\.m2/repository|\.gradle/caches)/")
_STARTS_WITH_PYTHON = re.compile(r"(site|user)customize")


def is_installed(path: str) -> bool:
    return "/node_modules/" in f"/{path}" or bool(SITE.match(path)) or is_download(path)


def is_download(path: str) -> bool:
    """In a store where a version never changes once it is there."""
    return _DOWNLOADS.search(path) is not None


class Packages:
    def __init__(self, ours: Snapshot, theirs: Snapshot) -> None:
        self._ours, self._theirs = ours, theirs
        self._node_runner_needs: set[str] | None = None
        self._upgrades: dict[str, bool] = {}

    async def runners_package(self, path: str) -> str | None:
        """The package that holds the path, if that is the environment's whatever the agent did to it."""
        if node := _NODE_PACKAGE.match(path):
            if NODE_RUNNER.fullmatch(node[1]):
                return node[0]
            if node[0] in self._ours.entries and node[1] in await self._needed_by_node_runners():
                return None if await self._is_another_node_version(node[0]) else node[0]
        elif (site := SITE.match(path)) and site[2]:
            name = re.split(r"[-.]", site[2])[0].lower()
            if PYTHON_RUNNER.fullmatch(name) or _STARTS_WITH_PYTHON.fullmatch(name):
                return site[0]
            if name in PYTHON_RUNNER_NEEDS and not self._is_another_python_version(site[1], name):
                return site[0]
        return None

    async def _needed_by_node_runners(self) -> set[str]:
        if self._node_runner_needs is None:
            manifests: dict[str, list[str]] = {}
            for path in self._ours.entries:
                if path.endswith("/package.json") and (package := _NODE_PACKAGE.fullmatch(posixpath.dirname(path))):
                    manifests.setdefault(package[1], []).append(path)
            needed: set[str] = set()
            names = set(filter(NODE_RUNNER.fullmatch, manifests))
            while names:
                needed |= names
                paths = [path for name in names for path in manifests.get(name, ())]
                await self._ours.load(paths)
                names = set()
                for path in paths:
                    manifest = _manifest(await self._ours.read(path))
                    for key in ("dependencies", "optionalDependencies"):
                        if isinstance(dependencies := manifest.get(key), dict):
                            names |= dependencies.keys() - needed
            self._node_runner_needs = needed
        return self._node_runner_needs

    async def _is_another_node_version(self, folder: str) -> bool:
        """The code under test may share a package with the runner, and need a later one."""
        if folder not in self._upgrades:
            ours = _manifest(await self._ours.read(f"{folder}/package.json"))
            theirs = _manifest(await self._theirs.read(f"{folder}/package.json"))
            self._upgrades[folder] = theirs.get("version") not in (None, ours.get("version"))
        return self._upgrades[folder]

    def _is_another_python_version(self, site: str, name: str) -> bool:
        key = f"{site}/{name}-"
        if key not in self._upgrades:
            records = [path for path in self._theirs.entries if path.lower().startswith(key.lower())]
            self._upgrades[key] = any(path.endswith("-info") and path not in self._ours.entries for path in records)
        return self._upgrades[key]

    async def without_new_plugins(self, entry_points: bytes) -> bytes:
        """Packages such as anyio bring a pytest plugin along. The package is wanted, and the plugin is not."""
        plugins = _plugins(entry_points)
        if not plugins:
            return entry_points
        paths = [path for path in self._ours.entries if path.endswith("-info/entry_points.txt")]
        await self._ours.load(paths)
        known: set[bytes] = set()
        for path in paths:
            known.update(_plugins(await self._ours.read(path) or b""))
        if known.issuperset(plugins):
            return entry_points
        return entry_points.replace(b"pytest11", b"unused")

    async def without_code(self, path: str, content: bytes) -> bytes:
        """Python runs the lines of a .pth file that start with `import`. An editable install needs only folders."""
        lines = []
        for line in content.splitlines(keepends=True):
            if not re.match(rb"(\xef\xbb\xbf)?import[ \t]", line):
                lines.append(line)
            elif finder := re.match(rb"import (__editable__\w+_finder)", line):
                source = await self._theirs.read(f"{posixpath.dirname(path)}/{finder[1].decode()}.py") or b""
                for mapping in re.findall(rb"(?m)^MAPPING.*", source):
                    lines += [posixpath.dirname(place) + b"\n" for place in re.findall(rb": '(/[^']+)'", mapping)]
        return b"".join(lines)


def _manifest(content: bytes | None) -> dict[str, object]:
    try:
        manifest = json.loads(content or b"{}")
    except (ValueError, RecursionError):
        return {}
    return manifest if isinstance(manifest, dict) else {}


def _plugins(entry_points: bytes) -> Collection[bytes]:
    sections = re.findall(rb"(?ms)^\s*\[+pytest11\]+(.*?)(?=^\s*\[|\Z)", entry_points)
    return [line.replace(b" ", b"") for section in sections for line in section.splitlines() if line.strip()]
