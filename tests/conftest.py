import signal
from contextlib import closing

import pytest
from support import needs
from support.docker import Docker
from support.image import Images
from support.model import Model, Site
from support.project import Project


def pytest_configure():
    # Under nohup the commands that tests hang up on would inherit the ignored signal. A handler is not inherited.
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, to use the time in which a test waits."""
    return (yield) + 1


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


@pytest.fixture(scope="session")
def own_docker():
    with closing(Docker()) as daemon:
        yield daemon


@pytest.fixture
def docker(own_docker):
    return Images("docker", own_docker.env)


@pytest.fixture
def podman():
    return Images("podman")


@pytest.fixture(params=["docker", "podman"])
def engine(request, project):
    chosen = request.getfixturevalue(request.param)
    project.env |= chosen.env
    return chosen
