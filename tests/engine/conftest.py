import pytest
from engine_runner import TIERS, Engine
from random_wan import make_wan


@pytest.fixture(params=TIERS)
def engine(request, build, tmp_path):
    """Each tier in turn."""
    return Engine(build, tmp_path, request.param)


@pytest.fixture
def plain(build, tmp_path):
    """For what no kernel has a say in."""
    return Engine(build, tmp_path, "plain")


@pytest.fixture(scope="session")
def wan(tmp_path_factory):
    return make_wan(tmp_path_factory.mktemp("wan"))
