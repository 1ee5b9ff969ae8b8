"""A real Ray head and two workers, in a network namespace that has only loopback."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from support import needs
from support.project import clean_env, wait_until

ADDRESS = "127.0.0.1:6399"
RAY = str(Path(sys.executable).with_name("ray"))
MODEL = "from support.model import Model; import signal; model = Model(); print(model.url, flush=True); signal.pause()"


class Cluster:
    def __init__(self):
        # Ray's sockets need a short path.
        self._folder = tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp", ignore_cleanup_errors=True)
        self.folder = Path(self._folder.name)
        self.env = {"RAY_ADDRESS": ADDRESS, "RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_TOKEN": os.urandom(16).hex()}
        self._processes = []
        self.prefix = []

    def start(self):
        as_user = ["--user", "--map-root-user"] if os.geteuid() else []
        up = f"{needs.program('ip')} link set lo up && echo up && exec sleep infinity"
        holder = self._spawn("unshare", "--net", *as_user, "sh", "-c", up, stdout=subprocess.PIPE)
        assert holder.stdout.readline() == "up\n"
        self.prefix = [
            "nsenter",
            f"--target={holder.pid}",
            "--net",
            *(["--user", "--preserve-credentials"] * bool(as_user)),
        ]
        model = self._spawn(sys.executable, "-c", MODEL, stdout=subprocess.PIPE, cwd=needs.REPO / "tests")
        self.model_url = model.stdout.readline().strip()
        head = ["--head", "--port=6399", "--num-cpus=0", "--include-dashboard=false", f"--temp-dir={self.folder}"]
        self._node("head", *head, "--disable-usage-stats")
        self.workers = {name: self.add_worker(name) for name in ("one", "two")}

    def add_worker(self, name):
        return self._node(name, f"--address={ADDRESS}", "--num-cpus=1")

    def _node(self, name, *options):
        log = self.folder / f"{name}.txt"
        ports = 20000 + 200 * len(self._processes)
        options += (f"--min-worker-port={ports}", f"--max-worker-port={ports + 199}", "--object-store-memory=80000000")
        with log.open("w") as file:
            node = self._spawn(RAY, "start", "--block", *options, stdout=file, stderr=file, name=name)
        wait_until(lambda: "Ray runtime started" in log.read_text() or node.poll() is not None, 180)
        assert node.poll() is None, log.read_text()
        return node

    def _spawn(self, *argv, name="", **options):
        env = clean_env(**self.env, NODE_NAME=name, PYTHONUNBUFFERED="1")
        self._processes.append(
            subprocess.Popen([*self.prefix, *argv], env=env, text=True, start_new_session=True, **options)
        )
        return self._processes[-1]

    def kill(self, process):
        """With all that it started, as when a machine dies. Ray gives its workers process groups of their own."""
        members = subprocess.run(["ps", "-o", "pid=", "--sid", str(process.pid)], capture_output=True, text=True)
        for pid in map(int, members.stdout.split()):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        process.wait()

    def close(self):
        for process in reversed(self._processes):
            if process.poll() is None:
                self.kill(process)
        self._folder.cleanup()
