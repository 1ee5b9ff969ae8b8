"""Docker or Podman, spoken to through its command line, which also works for Docker Desktop."""

import os
import resource
import shutil
import socket
import sys
from functools import cache, cached_property
from pathlib import Path

from fairtrial.core.text import one_line
from fairtrial.sandboxes.cache import is_alive, scratch
from fairtrial.sandboxes.programs import ask_program, run_program

OWNER_LABEL = "fairtrial.owner"
IMAGE_PREFIX = "localhost/fairtrial-"


class Engine:
    def __init__(self, name: str) -> None:
        self.name = name
        self.command = [name]
        # crun, Podman's default, refuses a machine that mixes both versions of cgroups.
        if name == "podman" and os.path.isdir("/sys/fs/cgroup/unified") and shutil.which("runc"):
            self.command += ["--runtime", "runc"]

    @cached_property
    def problem(self) -> str | None:
        if not shutil.which(self.name):
            return f"{self.name} is not installed. Install it, or choose another sandbox."
        answers, complaint = self.ask("ps", "--quiet")
        start = "Start Docker" if self.name == "docker" else "On a Mac, run: podman machine start"
        return None if answers else f"{self.name} does not answer ({one_line(complaint)}). {start}."

    def ask(self, *arguments: str | Path, timeout: float = 20) -> tuple[bool, str]:
        return ask_program(*self.command, *arguments, timeout=timeout)

    async def run(self, *arguments: str | Path) -> str:
        return await run_program("sandbox", *self.command, *arguments)

    def image_id(self, image: str) -> str | None:
        found, answer = self.ask("image", "inspect", "--format", "{{.Id}}", "--", image)
        return answer if found else None

    def build_options(self) -> list[str]:
        if self.name != "podman" or sys.platform != "linux":
            return []
        # Podman's default limits are above the hard limits of some machines, and then nothing starts.
        options = []
        for name, which in (("nofile", resource.RLIMIT_NOFILE), ("nproc", resource.RLIMIT_NPROC)):
            hard = resource.getrlimit(which)[1]
            limit = 32768 if hard == resource.RLIM_INFINITY else min(hard, 32768)
            options += ["--ulimit", f"{name}={limit}:{limit}"]
        return options

    def run_options(self) -> list[str]:
        options = ["--label", f"{OWNER_LABEL}={socket.gethostname()}:{scratch()}", *self.build_options()]
        if self.name == "podman":
            # Podman would pass on the host's proxy variables, passwords included.
            options += ["--http-proxy=false", "--security-opt", "label=disable"]
        return options

    def remove_orphans(self) -> int:
        """Remove the containers of killed runs on this machine, and count them."""
        _, listed = self.ask("ps", "--all", "--quiet", "--filter", f"label={OWNER_LABEL}")
        removed = 0
        for container in listed.split():
            _, label = self.ask("inspect", "--format", f'{{{{index .Config.Labels "{OWNER_LABEL}"}}}}', container)
            machine, _, owner = label.partition(":")
            if machine == socket.gethostname() and not is_alive(Path(owner)):
                self.remove(container)
                removed += 1
        return removed

    def remove(self, container: str) -> None:
        self.ask("kill", container)
        self.ask("rm", "--force", container)

    def remove_images(self) -> int:
        """Remove the images that fairtrial built and no container uses, and count them."""
        _, listed = self.ask("images", "--format", "{{.Repository}}:{{.Tag}}")
        ours = [image for image in listed.split() if image.startswith(IMAGE_PREFIX)]
        return sum(self.ask("rmi", image, timeout=300)[0] for image in ours)


@cache
def engine(name: str) -> Engine:
    return Engine(name)
