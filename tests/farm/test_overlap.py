"""A worker takes its next task while the video of the last one is on its way to the store."""

import threading

import pytest
from storage.faulty_proxy import FaultyProxy, relay
from support.program import wait_for


@pytest.fixture
def gate(farm):
    """Workers that start from now on upload no video until this event is set."""
    opened = threading.Event()

    def hold_videos(exchange):
        if exchange.path.endswith("video.mp4"):
            opened.wait()
        relay(exchange)

    with FaultyProxy(farm.program.env["AWS_ENDPOINT_URL"]) as proxy:
        proxy.faults += [hold_videos] * 1000
        farm.scheduler()
        farm.program.env["AWS_ENDPOINT_URL_S3"] = proxy.url
        yield opened
        opened.set()


@pytest.mark.sanitize
def test_the_next_task_runs_beside_an_upload(farm, gate):
    worker = farm.worker("one")
    for job_id in "abc":
        farm.request(job_id)
    worker.wait_for_log("job b: decode begins")
    assert [farm.status(job_id)["state"] for job_id in "abc"] == ["decoding", "decoding", "queued"]
    gate.set()
    for job_id in "abc":
        for stage in farm.outcome(job_id)["stages"]:
            assert stage["attempt"] == 1
            assert 0 < stage["device_seconds"] <= stage["seconds"]
    assert not list((farm.folder / "cache" / "work" / worker.id).iterdir())


def test_a_stopped_worker_hands_back_an_upload_too(farm, gate):
    worker = farm.worker("one")
    for job_id in "ab":
        farm.request(job_id)
    worker.wait_for_log("job b: denoise begins")
    assert worker.stop() == 0
    wait_for(lambda: not farm.redis.hkeys(farm.key("workers")), "the worker to be forgotten")
    job = farm.status("a")
    assert (job["state"], job["stages"][1]["worker"]) == ("decoding", "")
    assert job["stages"][1]["failures"] == 0
