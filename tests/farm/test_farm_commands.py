"""submit, status, get, model and /healthz."""

import re
import socket
import subprocess
import uuid

import pytest
from support.farm import fetch, free_port
from support.motion import read_mp4
from support.program import DEMO_MODEL, PATIENCE_SECONDS, QUICK, flags, wait_for, write_batch

pytestmark = pytest.mark.sanitize

ROW = {"model": "demo", "prompt": "a red circle", **QUICK}


def test_submit_wait_status_get(farm):
    farm.scheduler()
    worker = farm.worker("one")
    batch = write_batch(farm.folder / "batch.jsonl", {**ROW, "id": "named"}, ROW)
    lines = farm.program.run("submit", batch, "--wait", "--batch=night").stdout.splitlines()
    assert [line.split()[1] for line in lines] == ["done", "done"]

    status = farm.status("named")
    assert (status["state"], status["step"], status["steps"]) == ("done", 1, 1)
    assert (status["resumed_from_step"], status["batch"]) == (0, "night")
    assert [stage["worker"] for stage in status["stages"]] == [worker.id, worker.id]
    assert status["video"] in farm.program.run("status").stdout
    night = farm.program.json("status", "--batch=night")
    assert (night["done"], night["failed"], night["open"]) == (2, 0, 0)
    assert "eta_ms" not in night | status
    farm.program.run("get", "named", "-o", farm.folder / "got.mp4")
    assert read_mp4(farm.folder / "got.mp4").shape == (5, 32, 32, 3)

    again = farm.program.run("submit", batch, "--wait", "--batch=night").stdout.splitlines()
    assert sorted(again) == sorted(lines)
    assert [job["id"] for job in farm.program.json("status")] == [x.split()[0] for x in lines]
    assert "there is no job" in farm.program.run("status", "absent", code=1).stderr

    no_store = "--store=ftp://videos"
    assert farm.program.json("status", "named", no_store)["state"] == "done"
    errors = farm.program.run("status", "absent", no_store, code=1).stderr
    assert re.search("there is no job absent in Redis.*open the store", errors)


def test_submit_sends_all_or_nothing(farm):
    assert farm.program.run("submit", *flags(ROW), "--id=early").stdout == "early\n"
    farm.scheduler()
    farm.status("early")
    rows = [{**ROW, "id": "good"}, {**ROW, "model": "absent"}, {**ROW, "id": "early", "seed": 1}]
    batch = write_batch(farm.folder / "batch.jsonl", *rows, {"prompt": "a red circle"})
    errors = farm.program.run("submit", batch, code=2).stderr
    assert re.search(r"batch.jsonl:2: .*absent", errors)
    assert "batch.jsonl:3: the id early belongs to another request" in errors
    assert "batch.jsonl:4: model is missing: name one, or give --model" in errors
    farm.request("last")
    farm.status("last")
    assert [job["id"] for job in farm.program.json("status")] == ["early", "last"]


def test_wait_learns_of_a_refusal_by_the_scheduler(farm):
    farm.program.run("submit", *flags(ROW), "--id=contested")
    waiter = farm.program.start(
        "submit", *flags(ROW), "--id=contested", "--seed=1", "--wait", stderr=subprocess.PIPE
    )
    try:
        wait_for(lambda: len(farm.read("requests", "request")) == 2, "both requests")
        farm.scheduler()
        errors = waiter.communicate(timeout=PATIENCE_SECONDS)[1]
    finally:
        waiter.kill()
    assert waiter.returncode == 2
    assert b"belongs to another request" in errors


def test_model_push_uploads_only_what_is_new(farm):
    pushed = farm.program.json("model", "push", "copy", DEMO_MODEL)
    assert pushed["uploaded_bytes"] == 0 < pushed["bytes"]
    listed = {model["name"]: model["manifest"] for model in farm.program.json("model", "list")}
    assert listed == {"copy": pushed["manifest"], "demo": pushed["manifest"]}


def test_redis_user_and_password(farm):
    user, password = farm.name, uuid.uuid4().hex
    farm.redis.execute_command("ACL", "SETUSER", user, "on", f">{password}@", "~*", "+@all")
    address = farm.program.env["REELFARM_REDIS"].removeprefix("redis://")
    assert farm.program.json("status", f"--redis=redis://{user}:{password}%40@{address}/1") == []
    denied = farm.program.run("scheduler", f"--redis=redis://{user}:{password}@{address}", code=1)
    assert "WRONGPASS" in denied.stderr
    assert password not in denied.stderr


@pytest.mark.parametrize(("command", "answer"), [("scheduler", "ok: leading"), ("worker", "ok")])
def test_healthz(farm, command, answer):
    port = free_port()
    farm.start(command, f"--listen=127.0.0.1:{port}").wait_for_log("is ready")
    wait_for(lambda: fetch(port, "/healthz") == (200, f"{answer}\n"), "health")
    assert fetch(port, "/other")[0] == 404
    taken = farm.program.run(command, f"--listen=127.0.0.1:{port}", code=1)
    assert "Address already in use" in taken.stderr

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = free_port()
        redis = f"--redis=redis://127.0.0.1:{deaf.getsockname()[1]}"
        farm.start(command, f"--listen=127.0.0.1:{port}", redis).wait_for_log("trying again")
        wait_for(lambda: "Connection refused" in fetch(port, "/healthz")[1], "the cause")
        assert fetch(port, "/healthz")[0] == 503
