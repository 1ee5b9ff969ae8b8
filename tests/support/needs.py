"""Parts of the machine that some tests need."""

import os
import shutil
import subprocess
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
