"""Fixtures that every test may use."""

import os
from pathlib import Path

import pytest

pytest_plugins = ["stack_fixture", "support.inputs"]


@pytest.fixture(scope="session")
def repo():
    return Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def build(repo):
    return Path(os.environ.get("REELFARM_BUILD", repo / "build")).resolve()
