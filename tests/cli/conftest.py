import pytest
from support.program import Program


@pytest.fixture
def reelfarm(build, tmp_path, monkeypatch):
    """The program, run in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return Program(build)
