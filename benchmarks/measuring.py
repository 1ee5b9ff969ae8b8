"""Times whole processes, taking turns, so that a slow minute falls on each of them alike."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
BIN = Path(sys.executable).parent
CACHE = Path.home() / ".cache" / "fairtrial-benchmarks"
PEERS = {"inspect-ai": "0.3.299", "pydantic-evals": "2.85.0"}
PROMPTFOO = "0.126.0"
ROUNDS = 3
# For the tests' scripted model.
sys.path.insert(0, str(HERE.parent / "tests"))
# What was measured, the figures, their ratio, and the most that the ratio may be.
Row = tuple[str, str, float, float]


class Figures(NamedTuple):
    wall: float
    cpu: float
    mebibytes: float


@dataclass
class Command:
    argv: Sequence[object]
    folder: Path
    env: dict[str, object] = field(default_factory=dict)
    fresh: bool = True
    """Whether each round starts with no stored run."""

    def run(self) -> Figures:
        for name in (".fairtrial", "logs") if self.fresh else ():
            shutil.rmtree(self.folder / name, ignore_errors=True)
        env = {"PATH": os.environ["PATH"], "HOME": CACHE, "FAIRTRIAL_CACHE_DIR": CACHE / "cache", **self.env}
        with tempfile.TemporaryFile("w+") as output:
            began = time.perf_counter()
            process = subprocess.Popen(
                list(map(str, self.argv)),
                cwd=self.folder,
                env={name: str(value) for name, value in env.items()},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            _, status, usage = os.wait4(process.pid, 0)
            wall = time.perf_counter() - began
            if status:
                output.seek(0)
                sys.exit(f"{self.argv} failed:\n{output.read()[-3000:]}")
        return Figures(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def medians(*commands: Command, rounds: int = ROUNDS) -> list[Figures]:
    results = [[command.run() for command in commands] for _ in range(rounds)]
    return [Figures(*map(statistics.median, zip(*each, strict=True))) for each in zip(*results, strict=True)]


def peer_bin(name: str) -> Path:
    return CACHE / f"{name}-{PEERS[name]}" / "bin"


def install_peers() -> None:
    for name, version in PEERS.items():
        folder = peer_bin(name).parent
        subprocess.run([BIN / "uv", "venv", "-q", "--allow-existing", "--python", sys.executable, folder], check=True)
        install = [BIN / "uv", "pip", "install", "-q", "--compile-bytecode", "--python", folder, f"{name}=={version}"]
        subprocess.run(install, check=True)
    if not promptfoo().exists():
        npm = ["npm", "install", "--silent", "--no-audit", "--no-fund", "--prefix", CACHE / f"promptfoo-{PROMPTFOO}"]
        subprocess.run([*npm, f"promptfoo@{PROMPTFOO}"], env=os.environ | {"PATH": path_with_new_node()}, check=True)


def promptfoo() -> Path:
    return CACHE / f"promptfoo-{PROMPTFOO}" / "node_modules" / ".bin" / "promptfoo"


def path_with_new_node() -> str:
    """promptfoo needs Node 22. scripts/setup-system puts one there when the machine's is older."""
    return os.pathsep.join([str(Path.home() / ".cache/fairtrial-tests/node22/bin"), os.environ["PATH"]])


def project(parent: Path, workload: str | None = None, language: str = "py") -> Path:
    folder = Path(tempfile.mkdtemp(dir=parent))
    (folder / "evals").mkdir()
    if workload:
        shutil.copy(HERE / "workloads" / f"{workload}.eval.{language}", folder / "evals")
    return folder
