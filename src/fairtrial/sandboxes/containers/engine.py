"""Docker or Podman, spoken to through its command line, which also works for Docker Desktop."""

import asyncio
import json
import os
import re
import resource
import shutil
import socket
import subprocess
import sys
import time
from collections import defaultdict
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from fairtrial.core.host_proxy import PROXY_VARIABLES
from fairtrial.core.text import one_line
from fairtrial.sandboxes.cache import is_alive, scratch
from fairtrial.sandboxes.containers import docker_client
from fairtrial.sandboxes.processors import processor_name
from fairtrial.sandboxes.programs import ask_program, run_program

OWNER_LABEL = "fairtrial.owner"
IMAGE_PREFIX = "localhost/fairtrial-"
Kind = Literal["container", "network", "volume"]
_KINDS: tuple[Kind, ...] = ("container", "network", "volume")
# It waits for the end of its input, which comes however the runner ends. A container may need a moment to go.
_JANITOR = """
filter=$1; shift; cat
for round in 1 2 3 4 5; do
    left=
    for each in $("$@" ps --all --quiet "$filter"); do left=yes; "$@" kill "$each"; "$@" rm -fv "$each"; done
    for kind in network volume; do
        for each in $("$@" $kind ls --quiet "$filter"); do left=yes; "$@" $kind rm "$each"; done
    done
    [ "$left" ] || exit 0
    sleep 1
done
"""
_MACHINE = {
    "docker": "{{.NCPU}} {{.MemTotal}} {{.Architecture}}",
    "podman": "{{.Host.CPUs}} {{.Host.MemTotal}} {{.Host.Arch}}",
}


class Machine(NamedTuple):
    cpus: int
    memory: int
    processor: str


def new_name() -> str:
    return f"fairtrial-{os.urandom(6).hex()}"


class Engine:
    def __init__(self, name: str) -> None:
        self.name = name
        self.command = [name]
        self._making: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._inspected: dict[str, dict[str, Any] | None] = {}
        self._has_swept = False
        self._janitor: subprocess.Popen[bytes] | None = None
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

    @property
    def is_in_a_vm(self) -> bool:
        """Docker Desktop has one on Linux too."""
        return sys.platform != "linux" or (self.name == "docker" and "desktop" in docker_client.chosen_engine())

    @cached_property
    def machine(self) -> Machine | None:
        """Where its containers run. None when that is surely the host, since asking takes a while."""
        elsewhere = docker_client.chosen_engine() if self.name == "docker" else os.environ.get("CONTAINER_HOST")
        if not (self.is_in_a_vm or elsewhere):
            return None
        answers, answer = self.ask("info", "--format", _MACHINE[self.name])
        found = re.fullmatch(r"([1-9]\d*) ([1-9]\d*) (\S+)", answer) if answers else None
        return Machine(int(found[1]), int(found[2]), processor_name(found[3])) if found else None

    def ask(self, *arguments: str | Path, timeout: float = 20) -> tuple[bool, str]:
        return ask_program(*self.command, *arguments, timeout=timeout)

    async def run(self, *arguments: str | Path) -> str:
        return await run_program("sandbox", *self.command, *arguments)

    # Images

    async def make_image(self, *arguments: str | Path) -> None:
        """A build or a pull, which may go on for a long time."""
        await run_program("sandbox", *self.command, *arguments, is_tethered=True)

    def inspect_image(self, image: str) -> dict[str, Any] | None:
        found, answer = self.ask("image", "inspect", "--", image)
        self._inspected[image] = json.loads(answer)[0] if found else None
        return self._inspected[image]

    def known_image(self, image: str) -> dict[str, Any] | None:
        """As it was when last asked for. A plan may have thousands that are yet to be built or pulled."""
        if image not in self._inspected:
            name = image if image.startswith(IMAGE_PREFIX) else re.split("[:@]", image.rpartition("/")[2])[0]
            return self.inspect_image(image) if name in self._listing else None
        return self._inspected[image]

    @cached_property
    def _listing(self) -> str:
        return self.ask("images", "--no-trunc", "--format", "{{.Repository}}:{{.Tag}} {{.ID}}", timeout=120)[1]

    def making(self, image: str) -> asyncio.Lock:
        """Tasks with the same Dockerfile share an image."""
        return self._making[f"{id(asyncio.get_running_loop())} {image}"]

    def remove_images(self) -> int:
        """Remove the images that fairtrial built and no container uses, and count them."""
        own = {image for image in self._listing.split() if image.startswith(IMAGE_PREFIX)}
        return sum(self.ask("rmi", image, timeout=300)[0] for image in sorted(own))

    # Options

    def build_options(self) -> list[str]:
        # Podman's own format has no SHELL and no HEALTHCHECK, and it would pass over those lines.
        # It would also pass on the host's proxy variables, passwords included.
        own = ["--format=docker", "--http-proxy=false"] if self.name == "podman" else []
        return ["--force-rm", *own, *self.limit_options()]

    def limit_options(self) -> list[str]:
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
        # SELinux would deny our mounts. The other cure, :z, relabels the user's own folders for good.
        options = [*self.label_options(), *self.limit_options(), "--security-opt", "label=disable"]
        # Podman would pass on the host's proxies and Docker those of its settings, passwords included.
        if self.name == "podman":
            return [*options, "--http-proxy=false"]
        return [*options, *(f"--env={name}=" for name in PROXY_VARIABLES)]

    def label_options(self) -> list[str]:
        return ["--label", _own_label()]

    def network_options(self, leads_out: bool) -> list[str]:
        if leads_out:
            return []
        if self.name == "podman":
            return ["--internal", "--disable-dns"]
        # The host would otherwise have an address on it, and its servers would answer there.
        return ["--internal", "--opt", "com.docker.network.bridge.inhibit_ipv4=true"]

    # What is left behind

    def remove(self, kind: Kind, name: str) -> None:
        if kind == "container":
            self.ask("kill", name)
            self.ask("rm", "--force", "--volumes", name)
            return
        # The engine lets go of it a moment after its last container has ended.
        for _ in range(20):
            is_removed, complaint = self.ask(kind, "rm", name)
            if is_removed or "not found" in complaint or "no such" in complaint.lower():
                return
            time.sleep(0.1)

    def remove_all_at_exit(self) -> None:
        """For what does not end by itself when the runner is killed, as a container with a guest does."""
        self._janitor = self._janitor or subprocess.Popen(
            ["sh", "-c", _JANITOR, "janitor", f"--filter=label={_own_label()}", *self.command],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )

    async def remove_orphans_once(self) -> None:
        if not self._has_swept:
            self._has_swept = True
            await asyncio.to_thread(self.remove_orphans)

    def remove_orphans(self) -> int:
        """Remove what runs on this machine left when it went down, and count the containers."""
        removed = 0
        for kind in _KINDS:
            everything = ["--all"] if kind == "container" else []
            is_listed, names = self.ask(kind, "ls", *everything, "--quiet", "--filter", f"label={OWNER_LABEL}")
            labels = ".Config.Labels" if kind == "container" else ".Labels"
            for name in names.split() if is_listed else ():
                _, label = self.ask(kind, "inspect", "--format", f'{{{{index {labels} "{OWNER_LABEL}"}}}}', name)
                machine, _, owner = label.partition(":")
                if machine == socket.gethostname() and not is_alive(Path(owner)):
                    self.remove(kind, name)
                    removed += kind == "container"
        return removed


def _own_label() -> str:
    return f"{OWNER_LABEL}={socket.gethostname()}:{scratch()}"


@cache
def engine(name: str) -> Engine:
    return Engine(name)
