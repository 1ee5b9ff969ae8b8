"""Installs an agent from npm, at an exact version, into the user's cache."""

import os
import platform
import sys
from pathlib import Path

from fairtrial.core.secrets import looks_secret
from fairtrial.sandboxes.base import Sandbox
from fairtrial.sandboxes.cache import made_once, section
from fairtrial.sandboxes.programs import run_program


def target_of(sandbox: Sandbox) -> tuple[str, str]:
    """The system and processor inside the sandbox, in npm's words. A Mac's containers run Linux."""
    cpu = "arm64" if platform.machine() in ("arm64", "aarch64") else "x64"
    return "linux" if sandbox.isolated else sys.platform, cpu


def folder_of(package: str, version: str, sandbox: Sandbox) -> Path:
    return section("agents") / "-".join([package.rpartition("/")[2], version, *target_of(sandbox)])


async def install(package: str, version: str, sandbox: Sandbox) -> Path:
    system, cpu = target_of(sandbox)

    async def run_npm(draft: Path) -> None:
        # Install scripts would run on the host, and would pick the host's build.
        options = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock", "--loglevel=error"]
        options += ["--include=optional", f"--os={system}", f"--cpu={cpu}"]
        options += ["--libc=glibc"] if system == "linux" else []
        env = {name: value for name, value in os.environ.items() if not looks_secret(name) or "npm" in name.lower()}
        await run_program("agent", "npm", "install", "--prefix", draft, *options, f"{package}@{version}", env=env)

    return await made_once(folder_of(package, version, sandbox), run_npm)
