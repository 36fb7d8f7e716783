import pytest
from mock_hub import Hub, Server, make_certificate
from support.program import Program


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def web(certificate):
    with Server(certificate) as server:
        yield server


@pytest.fixture
def hub(certificate, web):
    with Hub(certificate, web) as server:
        yield server


@pytest.fixture
def reelfarm(build, tmp_path, monkeypatch, certificate, hub):
    """The program, run in an empty folder, with the mock for its hub."""
    monkeypatch.chdir(tmp_path)
    settings = {
        "HF_ENDPOINT": hub.url,
        "HF_TOKEN": "",
        "CURL_CA_BUNDLE": str(certificate),
        "no_proxy": "*",
        "REELFARM_DOWNLOAD_DIR": str(tmp_path / "downloads"),
        "REELFARM_DOWNLOAD_ATTEMPTS": "3",
    }
    return Program(build, settings)
