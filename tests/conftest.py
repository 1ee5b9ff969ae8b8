import pytest
from support.project import Project


@pytest.fixture
def project(tmp_path):
    """An empty project folder, and the real command to run in it."""
    made = Project(tmp_path / "project")
    yield made
    made.end_processes()
