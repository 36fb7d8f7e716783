import pytest
from inspector import Inspector


@pytest.fixture(scope="session")
def inspector(build):
    return Inspector(build)
