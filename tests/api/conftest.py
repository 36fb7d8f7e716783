import pytest
from support.api import Api
from support.farm import Farm


@pytest.fixture
def farm(build, stack, tmp_path):
    new = Farm(build, stack, tmp_path)
    yield new
    new.close()


@pytest.fixture
def api(farm):
    """A leading scheduler with no token, and no worker yet."""
    return Api(farm)
