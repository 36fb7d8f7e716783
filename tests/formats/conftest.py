import pytest
from reader import Reader


@pytest.fixture(scope="session")
def reader(build):
    return Reader(build)
