"""The `stack` fixture: real Kafka, Redis and S3 on loopback, started once per test run."""

import subprocess
from pathlib import Path

import pytest


def read_stack_env(folder: Path) -> dict[str, str]:
    lines = (folder / "env").read_text().splitlines()
    return dict(line.removeprefix("export ").split("=", 1) for line in lines)


def stock_client(stack, service):
    """boto3's client for the stack's S3 server."""
    # Here, so that the engine's tests run on a GPU host that has no S3 client.
    import boto3
    from botocore.config import Config

    return boto3.client(
        service,
        endpoint_url=stack["AWS_ENDPOINT_URL"],
        region_name=stack["AWS_REGION"],
        aws_access_key_id=stack["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=stack["AWS_SECRET_ACCESS_KEY"],
        config=Config(proxies={}, defaults_mode="legacy"),
    )


@pytest.fixture(scope="session")
def stack_dir(repo, tmp_path_factory):
    """The running stack's folder, for tests that restart a server."""
    folder = tmp_path_factory.mktemp("stack")
    script = repo / "scripts" / "stack"
    try:
        subprocess.run([script, "up", folder], check=True)
        yield folder
    finally:
        subprocess.run([script, "down", folder], check=False)


@pytest.fixture(scope="session")
def stack(stack_dir):
    """The REELFARM_* and AWS_* variables that point a program to the stack."""
    return read_stack_env(stack_dir)
