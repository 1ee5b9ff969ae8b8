"""Finds Node, and installs the loader that compiles TypeScript for it."""

import asyncio
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fairtrial.core.errors import InfraError, UsageError
from fairtrial.sandboxes.cache import section
from fairtrial.sandboxes.programs import ask_program

OLDEST_NODE = 20
LOADER, LOADER_VERSION = "jiti", "2.7.0"
_ADVICE = f"Install Node {OLDEST_NODE} or newer, and put it on PATH."


def find_node() -> str:
    node = shutil.which("node")
    if node is None:
        raise UsageError(f"TypeScript needs Node, and there is no `node` on PATH. {_ADVICE}")
    found, version = ask_program(node, "--version")
    major = version.removeprefix("v").partition(".")[0]
    if not found or not major.isdecimal():
        raise UsageError(f"TypeScript needs Node, and `{node} --version` failed: {version[:300]} {_ADVICE}")
    if int(major) < OLDEST_NODE:
        raise UsageError(f"TypeScript needs a newer Node than {version}, which {node} is. {_ADVICE}")
    return node


def installed_loader() -> Path:
    folder = section("agents") / f"{LOADER}-{LOADER_VERSION}"
    if not folder.exists():
        _install(f"{LOADER}@{LOADER_VERSION}", folder)
    return folder / "node_modules" / LOADER


def _install(package: str, folder: Path) -> None:
    from fairtrial.agents.clis.install import install_from_npm

    print(f"installing {package}, which loads TypeScript", file=sys.stderr)
    # Planning is synchronous, and may be inside an event loop or not.
    pool = ThreadPoolExecutor(1)
    try:
        pool.submit(asyncio.run, install_from_npm(package, folder)).result()
    except InfraError as error:
        raise UsageError(f"TypeScript needs {package}, which npm must install once. {error}") from None
    finally:
        pool.shutdown(wait=False)
