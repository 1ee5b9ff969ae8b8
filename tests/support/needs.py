"""Parts of the machine that some tests need."""

import os
import shutil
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
