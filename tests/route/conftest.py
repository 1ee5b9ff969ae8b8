from contextlib import closing

import pytest
from support.trouble import TroubledModel


@pytest.fixture
def troubled(project):
    """A provider that has trouble, which is waited for as long as it is outside tests."""
    with closing(TroubledModel()) as server:
        project.env |= server.env | {"FAIRTRIAL_PATIENCE": ""}
        yield server
