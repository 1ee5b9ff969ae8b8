"""Parts of the machine that some tests need."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

REPO = Path(__file__).parents[2]
# Agents, images and tools that the tests install. They are large, so they are kept between runs.
TEST_CACHE = Path.home() / ".cache" / "fairtrial-tests"


def missing(reason):
    """Skip, except in CI, where a missing part must not pass unnoticed."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    return shutil.which(name) or missing(f"{name} is not installed; scripts/test installs it")


def humaneval(name):
    path = REPO.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip("the HumanEval data is not at ../shared/data")
    return path


def path_with_new_node():
    """pi needs Node 22.19. scripts/test puts one into the cache when the machine's is older."""
    path = os.pathsep.join([str(TEST_CACHE / "node22" / "bin"), os.environ["PATH"]])
    node = shutil.which("node", path=path) or missing("node is not installed")
    version = subprocess.run([node, "--version"], capture_output=True, text=True).stdout
    if tuple(map(int, version.strip("v\n").split(".")[:2])) < (22, 19):
        missing("Node 22.19 or newer is not installed")
    return path


def go_folder():
    folder = TEST_CACHE / "go-1.25"
    return folder if (folder / "bin" / "go").exists() else missing("Go is not installed; scripts/test installs it")


def harbor_programs():
    folder = TEST_CACHE / "harbor-0.26.0" / "bin"
    return folder if (folder / "harbor").exists() else missing("Harbor is not installed; scripts/test installs it")


def rust_folder():
    """The toolchain itself. rustup's own programs look for it in the home, which a sandbox does not show."""
    path = os.pathsep.join([str(TEST_CACHE / "rust-1.95" / "bin"), os.environ["PATH"]])
    rustc = shutil.which("rustc", path=path) or missing("Rust is not installed; scripts/test installs it")
    return Path(subprocess.run([rustc, "--print", "sysroot"], capture_output=True, text=True).stdout.strip())


def _kept(name, make):
    """A folder that is made once. Half of one must not pass for a whole one next time."""
    folder = TEST_CACHE / name
    if not folder.exists():
        TEST_CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=TEST_CACHE) as scratch:
            (draft := Path(scratch, "draft")).mkdir()
            make(draft)
            # Another worker may have been quicker.
            with suppress(OSError):
                draft.rename(folder)
    return folder


def wheels(*packages):
    """At the versions in constraints.txt, with all that they need."""
    constraints = REPO / "constraints.txt"
    pins = [line for line in constraints.read_text().split() if line.partition("==")[0] in packages]
    download = [sys.executable, "-m", "pip", "download", "--quiet", "-c", constraints, *packages, "--dest"]
    return _kept("-".join(["wheels", *pins]), lambda draft: subprocess.run([*download, draft], check=True))


def node_modules(*packages):
    install = [program("npm"), "install", "--silent", "--no-audit", "--no-fund", "--ignore-scripts", *packages]
    folder = _kept(
        "-".join(["npm", *packages]), lambda draft: subprocess.run([*install, "--prefix", draft], check=True)
    )
    return folder / "node_modules"


def dev_node_modules():
    folder = REPO / "node_modules"
    return folder if (folder / "zod").exists() else missing("The npm packages are not installed; scripts/test does it")
