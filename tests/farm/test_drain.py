"""`workers` and `drain`."""

import json
import subprocess

import pytest
from support.program import PATIENCE_SECONDS, checked, wait_for
from support.relay import Relay

pytestmark = pytest.mark.sanitize


def states(workers):
    return {checked("worker-report", worker)["id"]: worker["state"] for worker in workers}


def test_a_drained_worker_ends_its_task_and_gets_no_other(farm):
    assert farm.program.json("workers") == []
    farm.scheduler()
    with Relay(farm.program.env["AWS_ENDPOINT_URL"]) as store:
        farm.program.env["AWS_ENDPOINT_URL_S3"] = store.url
        worker = farm.worker("host-1", "--pool=spot")
        assert states(farm.program.json("workers")) == {worker.id: "idle"}
        row = farm.program.run("workers").stdout.splitlines()[1]
        assert row.split()[:3] == [worker.id, "spot", "idle"]
        assert (
            "there is no worker host " in farm.program.run("drain", "host-1", "host", code=1).stderr
        )
        assert not farm.redis.exists(farm.key("drained"))

        store.hold(b"/shards/")
        farm.request("job")
        wait_for(lambda: states(farm.program.json("workers")) == {worker.id: "busy"}, "its task")
        assert states(farm.program.json("drain", "host-1")) == {worker.id: "draining"}
        waiter = farm.program.start("drain", worker.id, "--wait", "--json", stdout=subprocess.PIPE)
        try:
            worker.wait_for_log("draining")
            assert waiter.poll() is None
            store.release()
            shown = waiter.communicate(timeout=PATIENCE_SECONDS)[0]
        finally:
            waiter.kill()
        assert (waiter.returncode, states(json.loads(shown))) == (0, {worker.id: "drained"})
        wait_for(lambda: farm.status("job").get("reason", "").startswith("waiting"), "the decode")
        assert farm.status("job")["state"] == "decoding"

        farm.program.run("drain", "--undo", worker.id)
        assert [stage["failures"] for stage in farm.outcome("job")["stages"]] == [0, 0]
        assert worker.stop() == 0
    assert farm.program.json("workers") == []
