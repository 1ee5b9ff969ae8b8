import pytest
from support.image import BUSYBOX


@pytest.fixture
def docker(project, docker):
    """In the project's environment, with the image that most tasks start from."""
    project.env |= docker.env
    docker.get(BUSYBOX)
    return docker
