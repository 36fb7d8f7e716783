"""One scheduler leads, the others stand by, and each goes on from where the last one was."""

import signal
import time
from unittest.mock import patch

import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AdminClient
from support.farm import fetch, free_port
from support.program import DEMO_MODEL, PATIENCE_SECONDS, SLOW, wait_for
from support.relay import Relay

LEADING, STANDING_BY = "ok: leading\n", "ok: standing by\n"
ENDLESS_LEAD = "--lead-ms=600000"
BRIEF_LEAD = "--lead-ms=1000"


def start(farm, role, *args):
    port = free_port()
    scheduler = farm.start("scheduler", f"--listen=127.0.0.1:{port}", *args)
    scheduler.wait_for_log("is ready|standing by")
    scheduler.health = lambda: fetch(port, "/healthz")
    wait_until(scheduler, role)
    return scheduler


def wait_until(scheduler, role):
    wait_for(lambda: scheduler.health() == (200, role), f"{role!r} of {scheduler.log_path.name}")


def start_behind(store, farm, *args):
    endpoints = {"AWS_ENDPOINT_URL": store.url, "AWS_ENDPOINT_URL_S3": store.url}
    with patch.dict(farm.program.env, endpoints):
        return start(farm, LEADING, *args)


def admitted_by(scheduler):
    return scheduler.log_path.read_text().count(": queued")


@pytest.fixture
def store(farm):
    with Relay(farm.program.env["AWS_ENDPOINT_URL"]) as relay:
        yield relay


def test_a_task_outlives_the_leader_that_assigned_it(farm):
    leader = start(farm, LEADING)
    start(farm, STANDING_BY)
    worker = farm.worker("one")
    farm.request("job", SLOW)
    farm.wait_until_sampling("job")
    leader.kill()
    stages = farm.outcome("job")["stages"]
    assert [(stage["worker"], stage["attempt"]) for stage in stages] == [(worker.id, 1)] * 2


@pytest.mark.sanitize
def test_a_stopped_leader_hands_over_even_while_it_is_busy(farm, store):
    leader = start_behind(store, farm, ENDLESS_LEAD)
    standby = start(farm, STANDING_BY)
    store.hold()
    farm.request("job")
    assert store.holding.wait(PATIENCE_SECONDS)
    leader.process.terminate()
    standby.wait_for_log("job job: queued")
    assert leader.process.wait(PATIENCE_SECONDS) == 0


def test_a_busy_leader_keeps_the_lead(farm, store):
    lead_seconds = 3
    leader = start_behind(store, farm, f"--lead-ms={lead_seconds * 1000}")
    standby = start(farm, STANDING_BY)
    store.hold()
    farm.request("job")
    assert store.holding.wait(PATIENCE_SECONDS)
    time.sleep(1.5 * lead_seconds)
    store.release()
    assert "taking over" not in standby.log_path.read_text()
    leader.wait_for_log("job job: queued")


@pytest.mark.sanitize
def test_a_leader_frozen_in_an_admission_wakes_to_stand_by(farm, store):
    old = start_behind(store, farm, BRIEF_LEAD)
    store.hold()
    farm.request("job")
    assert store.holding.wait(PATIENCE_SECONDS)
    old.process.send_signal(signal.SIGSTOP)
    new = farm.scheduler(ENDLESS_LEAD)
    job = farm.status("job")
    store.release()
    old.process.send_signal(signal.SIGCONT)
    wait_until(old, STANDING_BY)
    assert farm.status("job") == job  # with the seed that the new leader drew
    assert admitted_by(old) == 0
    assert new.stop() == 0
    wait_until(old, LEADING)


def test_a_frozen_leaders_late_result_is_also_its_successors(farm, store):
    """Left to itself, the successor would try again, and find the job failed behind its back."""
    old = start_behind(store, farm, BRIEF_LEAD, "--max-attempts=1", "--lease-ms=3000")
    store.hold(b"result.1.json")
    worker = farm.worker("one")
    farm.request("job", SLOW, steps=1000)
    farm.wait_until_sampling("job")
    worker.kill()
    assert store.holding.wait(PATIENCE_SECONDS)
    old.process.send_signal(signal.SIGSTOP)
    farm.scheduler("--max-attempts=3")
    assert "attempt 1" in farm.outcome("job", "failed")["reason"]
    assert farm.status("job")["state"] == "failed"
    assert not farm.redis.exists(farm.key("verdicts"))


def test_a_leader_cut_off_from_redis_is_replaced(farm):
    with Relay(farm.program.env["REELFARM_REDIS"]) as redis:
        old = start(farm, LEADING, f"--redis={redis.url}")
        new = start(farm, STANDING_BY, ENDLESS_LEAD)
        redis.hold()
        farm.request("job")
        new.wait_for_log("job job: queued")
        redis.release()
        wait_until(old, STANDING_BY)
        assert admitted_by(old) == 0


@pytest.mark.sanitize
def test_the_loss_of_redis_data_leaves_one_leader(farm):
    schedulers = [start(farm, role, ENDLESS_LEAD) for role in (LEADING, STANDING_BY, STANDING_BY)]
    farm.request("job")
    seed = farm.status("job")["settings"]["seed"]
    wait_for(lambda: farm.events("job"), "the job to be in Kafka")
    farm.redis.delete(*farm.redis.keys(farm.key("*")))
    schedulers[0].wait_for_log("trying again")
    roles = [LEADING, STANDING_BY, STANDING_BY]
    wait_for(lambda: sorted(each.health()[1] for each in schedulers) == roles, "one leader")
    assert farm.status("job")["settings"]["seed"] == seed


def committed_offset(farm):
    topic = f"{farm.name}.requests"
    consumer = Consumer({"bootstrap.servers": farm.brokers, "group.id": topic})
    offset = consumer.committed([TopicPartition(topic, 0)], PATIENCE_SECONDS)[0].offset
    consumer.close()
    return offset


def expire_committed_offset(farm):
    admin = AdminClient({"bootstrap.servers": farm.brokers})
    for deletion in admin.delete_consumer_groups([f"{farm.name}.requests"]).values():
        deletion.result(PATIENCE_SECONDS)


def test_a_refusal_stands_when_kafka_forgets_the_committed_offset(farm):
    first = farm.scheduler()
    farm.request("refused", model="late")
    wait_for(lambda: committed_offset(farm) == 1, "the commit")
    assert first.stop() == 0
    expire_committed_offset(farm)
    farm.program.run("model", "push", "late", DEMO_MODEL)
    farm.request("new")
    farm.scheduler()
    farm.status("new")
    assert farm.redis.hkeys(farm.key("jobs")) == ["new"]


def test_an_idle_leader_commits_its_offset_again(farm):
    first = farm.scheduler()
    farm.request("job")
    wait_for(lambda: committed_offset(farm) == 1, "the commit")
    assert first.stop() == 0
    farm.scheduler()
    expire_committed_offset(farm)
    wait_for(lambda: committed_offset(farm) == 1, "another commit")


def test_the_bookmark_of_an_earlier_topic_hides_no_request(farm):
    yesterday_ms = int((time.time() - 24 * 3600) * 1000)
    farm.redis.set(farm.key("bookmark"), f"1000 {yesterday_ms}")
    farm.scheduler()
    farm.request("job")
    assert farm.status("job")["state"] == "queued"
