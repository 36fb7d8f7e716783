"""Tasks go to workers that can hold them, the most urgent first."""

from support.program import DEMO_MODEL, QUICK, flags, wait_for


def test_each_stage_waits_for_a_worker_that_can_hold_it(farm):
    video = QUICK | {"size": "96x96"}
    plan = farm.program.json("plan", "--model", DEMO_MODEL, "--kernels=plain", *flags(video))
    need = {stage["name"]: stage["least_bytes"] for stage in plan["stages"]}
    preferred = {stage["name"]: stage["device_bytes"] for stage in plan["stages"]}
    light, heavy = "denoise", "decode"
    assert need[light] < min(need[heavy], preferred[light])

    def start_worker(name, budget):
        return farm.worker(name, "--kernels=plain", f"--vram-budget={budget / 2**30}")

    farm.scheduler()
    farm.request("job", **video)
    assert farm.status("job")["reason"] == "waiting: no worker is running"
    small = start_worker("small", need[light])
    wait_for(lambda: f"{heavy} needs" in farm.status("job").get("reason", ""), "the reason")
    big = start_worker("big", need[heavy])

    stages = {stage["name"]: stage for stage in farm.outcome("job")["stages"]}
    assert (stages[light]["worker"], stages[heavy]["worker"]) == (small.id, big.id)
    for name, stage in stages.items():
        assert stage["attempt"] == 1
        assert 0 < stage["peak_bytes"] <= stage["least_needs"]["plain"] == need[name]
        assert stage["needs"]["plain"] == preferred[name]


def test_higher_priority_goes_first(farm):
    farm.scheduler()
    for job_id, priority in [("low", -1), ("first", 0), ("second", 0), ("urgent", 5)]:
        farm.request(job_id, priority=priority)
    farm.status("urgent")
    farm.worker("one")
    farm.outcome("low")
    done = [event["id"] for event in farm.events() if event["state"] == "done"]
    assert done == ["urgent", "first", "second", "low"]
