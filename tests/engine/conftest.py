from functools import cache

import pytest
from engine_runner import TIERS, Engine
from random_wan import FAMILIES, make_wan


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


@pytest.fixture(scope="session")
def family(tmp_path_factory):
    """Gives the random model of a family in FAMILIES."""
    return cache(lambda name: make_wan(tmp_path_factory.mktemp(name), FAMILIES[name]))
