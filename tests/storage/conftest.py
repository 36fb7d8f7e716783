import uuid

import pytest
from stores import FolderStore, S3Store


@pytest.fixture
def folder(build, tmp_path):
    return FolderStore(build, tmp_path / "the store")


@pytest.fixture
def s3(build, stack):
    return S3Store(build, stack, f"tests/{uuid.uuid4().hex}")


@pytest.fixture(params=["folder", "s3"])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def out(tmp_path):
    """An empty folder, in which anything left behind shows."""
    (tmp_path / "out").mkdir()
    return tmp_path / "out"
