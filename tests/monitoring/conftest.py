import pytest
from support.farm import Farm


@pytest.fixture
def farm(build, stack, tmp_path):
    """A farm that has the demo model, and no process yet."""
    new = Farm(build, stack, tmp_path)
    yield new
    new.close()
