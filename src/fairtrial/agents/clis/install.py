"""Installs a program from npm, at an exact version, into the user's cache."""

import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fairtrial.core.errors import InfraError
from fairtrial.core.host_proxy import host_proxies
from fairtrial.core.secrets import looks_secret
from fairtrial.sandboxes.base import Sandbox
from fairtrial.sandboxes.cache import made_once, section
from fairtrial.sandboxes.processors import hosts_processor
from fairtrial.sandboxes.programs import run_program

EXACT_VERSION = r"\d+\.\d+\.\d+(?:-[\w.-]+)?"


def lack_of_npm(agent: str) -> str | None:
    return None if shutil.which("npm") else f"{agent} is installed with npm, which is not on PATH. Install Node.js."


async def install_from_npm(package: str, folder: Path, options: Sequence[str] = ()) -> Path:
    """Returns its node_modules."""

    async def run_npm(draft: Path) -> None:
        # Install scripts would run on the host, and would pick the host's build.
        usual = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock", "--loglevel=error"]
        env = {name: value for name, value in os.environ.items() if not looks_secret(name) or "npm" in name.lower()}
        env |= host_proxies().variables()
        await run_program("agent", "npm", "install", "--prefix", draft, *usual, *options, package, env=env)

    return await made_once(folder, run_npm) / "node_modules"


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    program: str
    """A pattern under node_modules, with {system} and {cpu} in it."""

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"

    def folder(self, sandbox: Sandbox) -> Path:
        system, cpu = _target_of(sandbox)
        short_name = self.name.rpartition("/")[2]
        return section("agents") / f"{short_name}-{self.version}-{system}-{cpu}"

    async def install(self, sandbox: Sandbox) -> tuple[Path, Path]:
        """Returns the folder to mount, and the program in it."""
        system, cpu = _target_of(sandbox)

        options = ["--include=optional", f"--os={system}", f"--cpu={cpu}"]
        if system == "linux":
            options.append("--libc=glibc")
        modules = await install_from_npm(str(self), self.folder(sandbox), options)
        program = next(modules.glob(self.program.format(system=system, cpu=cpu)), None)
        if program is None:
            raise InfraError(f"{self} has no program for {system}-{cpu}.", cause="agent")
        return modules, program


# The build that Microsoft ships with VS Code. ripgrep's author publishes none on npm.
RIPGREP = Package("@vscode/ripgrep", "1.18.0", "@vscode/ripgrep-{system}-{cpu}/bin/rg")


def _target_of(sandbox: Sandbox) -> tuple[str, str]:
    """The system and processor inside the sandbox, in npm's words. A Mac's containers run Linux."""
    system = "linux" if sandbox.isolated else sys.platform
    # An image that the host emulates says so.
    processor = sandbox.describe().get("processor") or hosts_processor()
    return system, "x64" if processor == "amd64" else processor
