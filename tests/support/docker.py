"""A Docker engine of the tests' own, in a network namespace that has only loopback."""

import ctypes
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support import needs
from support.project import clean_env, wait_until

# It touches neither the machine's firewall nor an engine that the machine already runs.
_APART = "--iptables=false --bridge=none --ip-forward=false --ip-masq=false"
_START = 'mount -t tmpfs tmpfs /run && ip link set lo up && exec "$@"'


class Docker:
    def __init__(self):
        if os.geteuid():
            needs.missing("Only root can start a Docker engine")
        program = needs.program("dockerd")
        # A socket needs a short path.
        self._folder = folder = Path(tempfile.mkdtemp(prefix="docker-", dir="/tmp"))
        self.env = {"DOCKER_HOST": f"unix://{folder}/socket", "DOCKER_CONFIG": f"{folder}/client"}
        (folder / "settings.json").write_text("{}")
        # Podman reads it too, and refuses to start without it.
        (folder / "client").mkdir()
        (folder / "client/config.json").write_text("{}")
        places = {"data-root": "data", "exec-root": "run", "pidfile": "pid", "config-file": "settings.json"}
        options = [*(f"--{option}={folder}/{name}" for option, name in places.items()), *_APART.split()]
        argv = ["unshare", "--net", "--mount", "sh", "-c", _START, "sh", program, "-H", self.env["DOCKER_HOST"]]
        with (folder / "log").open("w") as log:
            self._daemon = subprocess.Popen([*argv, *options], env=clean_env(), stdout=log, stderr=log)
        wait_until(lambda: "API listen on" in (folder / "log").read_text() or self._daemon.poll() is not None)
        assert self._daemon.poll() is None, (folder / "log").read_text()
        self.prefix = ["nsenter", f"--target={self._daemon.pid}", "--net"]

    @contextmanager
    def network(self):
        """Meanwhile this thread, and all that it starts, has the engine's loopback and no other network."""
        with open("/proc/thread-self/ns/net") as ours, open(f"/proc/{self._daemon.pid}/ns/net") as engines:
            assert ctypes.CDLL(None).setns(engines.fileno(), 0) == 0
            try:
                yield
            finally:
                assert ctypes.CDLL(None).setns(ours.fileno(), 0) == 0

    def add_compose(self, programs):
        """Harbor needs it, and we do not."""
        (plugins := self._folder / "client/cli-plugins").mkdir(parents=True, exist_ok=True)
        (plugins / "docker-compose").symlink_to(programs / "docker-compose")

    def close(self):
        self._daemon.terminate()
        self._daemon.wait()
        shutil.rmtree(self._folder)
