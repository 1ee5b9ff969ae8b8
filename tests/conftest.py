from contextlib import closing

import pytest
from support import needs
from support.model import Model, Site
from support.project import Project


@pytest.fixture
def project(tmp_path):
    """An empty project folder, and the real command to run in it."""
    made = Project(tmp_path / "project")
    yield made
    made.end_processes()


@pytest.fixture
def boxed(project):
    """The same, for a test that needs real isolation."""
    needs.program("bwrap")
    return project


@pytest.fixture
def model(project):
    """A scripted model, with its address and a made-up key in the project's environment."""
    with closing(Model()) as server:
        project.env |= server.env
        yield server


@pytest.fixture
def site():
    with closing(Site()) as server:
        yield server
