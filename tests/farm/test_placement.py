"""Tasks go to workers that can hold them, the most urgent first."""

from support.program import DEMO_MODEL, QUICK, flags, wait_for


def test_each_stage_waits_for_a_worker_that_can_hold_it(farm):
    video = QUICK | {"size": "96x96"}
    plan = farm.program.json("plan", "--model", DEMO_MODEL, "--kernels=plain", *flags(video))
    need = {stage["name"]: stage["least_bytes"] for stage in plan["stages"]}
    preferred = {stage["name"]: stage["device_bytes"] for stage in plan["stages"]}
    light, heavy = "denoise", "decode"
    assert need[light] < min(need[heavy], preferred[light])

    def start_worker(name, kernels, budget):
        return farm.worker(name, f"--kernels={kernels}", f"--vram-budget={budget / 2**30}")

    def waits_for_memory(job_id):
        return f"waiting: {heavy} needs" in farm.status(job_id).get("reason", "")

    def places_of(job_id):
        stages = farm.outcome(job_id)["stages"]
        for stage in stages:
            assert stage["attempt"] == 1
            assert 0 < stage["peak_bytes"] <= stage["least_needs"][stage["kernels"]]
            assert stage["least_needs"]["plain"] == need[stage["name"]]
            assert stage["needs"]["plain"] == preferred[stage["name"]]
        return [(stage["worker"], stage["kernels"]) for stage in stages]

    farm.scheduler()
    farm.request("any", **video)
    farm.request("picky", **video, least_kernels="coop-f16")
    assert farm.status("any")["reason"] == "waiting: no worker is running"
    small = start_worker("small", "coop-f16", need[light])
    wait_for(lambda: waits_for_memory("any") and waits_for_memory("picky"), "both latents")

    plain = start_worker("plain", "plain", need[heavy])
    assert places_of("any") == [(small.id, "coop-f16"), (plain.id, "plain")]
    assert waits_for_memory("picky")

    big = start_worker("big", "coop-f16", need[heavy])
    assert places_of("picky") == [(small.id, "coop-f16"), (big.id, "coop-f16")]


def test_higher_priority_goes_first(farm):
    farm.scheduler()
    for job_id, priority in [("low", -1), ("first", 0), ("second", 0), ("urgent", 5)]:
        farm.request(job_id, priority=priority)
    farm.status("urgent")
    farm.worker("one")
    farm.outcome("low")
    done = [event["id"] for event in farm.events() if event["state"] == "done"]
    assert done == ["urgent", "first", "second", "low"]
