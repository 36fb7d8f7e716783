"""The limits of real drivers, played by the faulty one."""

import re
from pathlib import Path

import pytest
from support.device_faults import use_faulty_driver
from support.program import DEMO_MODEL, QUICK, flags

REQUEST = ("--model", DEMO_MODEL, *flags(QUICK))
RENDER = ("render", *REQUEST, "--prompt=a red circle", "--seed=1", "-o", "a.mp4")


@pytest.fixture
def faults(reelfarm, tmp_path):
    return use_faulty_driver(reelfarm, tmp_path)


def test_matrices_need_a_subgroup_size_that_is_fixed_or_can_be_required(reelfarm, faults):
    (faults / "fixed").touch()
    assert "known answers" in reelfarm.run("doctor", "tier", "--kernels=coop-f16").stdout
    (faults / "varying").touch()
    assert reelfarm.json("devices")[0]["offers"] == ["plain"]
    (faults / "fixed").unlink()
    assert reelfarm.json("devices")[0]["offers"] == ["plain", "coop-f16"]


def test_the_software_driver_has_no_matrices_with_wider_subgroups(reelfarm):
    reelfarm.env["LP_NATIVE_VECTOR_WIDTH"] = "512"
    [device] = reelfarm.json("devices")
    assert (device["subgroup_size"], device["offers"]) == (16, ["plain"])


@pytest.mark.parametrize("options", [(), ("--dry-run",)])
def test_a_device_that_hangs_outside_a_task_counts_as_lost(reelfarm, faults, options):
    (faults / "hang").touch()
    done = reelfarm.run(*RENDER, "--stall-seconds=2", *options, code=1)
    assert "no progress for 2.0s: the device hangs" in done.stderr


def test_a_worker_counts_only_on_the_drivers_heap_of_host_memory(reelfarm, faults):
    (faults / "heap").write_text(str(80 << 20))
    log = reelfarm.run(*RENDER, "--dry-run", "--vram-budget=0.01").stderr
    assert "70.0 MiB of host memory for streaming" in log


def test_what_needs_a_larger_buffer_than_the_driver_allows_is_refused(reelfarm, faults):
    def fits():
        return [stage["fits"] for stage in reelfarm.json("plan", *REQUEST, large)["stages"]]

    large = "--size=256x256"
    assert fits() == [True, True]
    (faults / "buffer").write_text(str(2 << 20))
    assert reelfarm.json("devices")[0]["max_buffer_bytes"] == 2 << 20
    assert fits() == [True, False]
    assert "the driver's largest buffer" in reelfarm.run("plan", *REQUEST, large).stdout
    refusal = reelfarm.run(*RENDER, large, code=2).stderr
    assert "decode needs a buffer of 4.0 MiB, and the largest on offer is 2.0 MiB" in refusal


def test_a_decode_takes_more_bands_where_buffers_are_small(reelfarm, faults):
    still = (*RENDER, "--size=128x128", "--frames=1", "--no-metadata")
    reelfarm.run(*still)
    (faults / "buffer").write_text(str(1 << 20))
    reelfarm.run(*still, "-o", "b.mp4")
    assert Path("a.mp4").read_bytes() == Path("b.mp4").read_bytes()


def test_a_gpu_gets_the_quad_set_if_the_probe_works(reelfarm, faults):
    def kernel_set():
        return reelfarm.json("devices")[0]["kernel_set"]

    (faults / "gpu").touch()
    assert kernel_set() == "quad"
    for fault in ("wrong", "probe"):
        (faults / fault).touch()
        assert kernel_set() == "portable"
        (faults / fault).unlink()


def start(reelfarm, *options):
    """The tier that a render takes, and those that it timed."""
    log = reelfarm.run(*RENDER, "--dry-run", "--vram-budget=0.01", *options).stderr
    return re.search(r"(\S+) kernels, portable set", log)[1], re.findall(
        r"the (\S+) kernels make", log
    )


@pytest.mark.parametrize(("fastest", "extensions"), [("plain", 0), ("coop-f16", 1)])
def test_a_gpu_keeps_the_tier_that_was_fastest(reelfarm, faults, tmp_path, fastest, extensions):
    reelfarm.env["REELFARM_PIPELINE_CACHE"] = str(tmp_path / "pipelines")
    (faults / "probe").touch()  # a GPU's quad kernels would take a minute to compile here
    (faults / "gpu").touch()
    (faults / "quick").write_text(str(extensions))
    assert reelfarm.json("devices")[0]["kernels"] == "coop-f16"
    assert start(reelfarm) == (fastest, ["coop-f16", "plain"])
    (faults / "quick").write_text(str(1 - extensions))
    assert start(reelfarm) == (fastest, [])
    assert reelfarm.json("devices")[0]["kernels"] == fastest
    assert reelfarm.json("plan", *REQUEST)["stages"][0]["kernels"] == fastest
    assert reelfarm.json("doctor", "tier")["findings"][0]["status"] == "ok"


def test_when_no_tier_is_timed_or_kept(reelfarm, faults, tmp_path):
    reelfarm.env["REELFARM_PIPELINE_CACHE"] = str(tmp_path / "pipelines")
    (faults / "probe").touch()
    (faults / "quick").write_text("0")
    assert start(reelfarm) == ("plain", [])
    (faults / "gpu").touch()
    assert start(reelfarm, "--kernels=coop-f16") == ("coop-f16", [])
    (faults / "wrong").touch()
    assert start(reelfarm) == ("coop-f16", [])
    (faults / "wrong").unlink()
    (faults / "hopper").touch()
    assert start(reelfarm) == ("coop-f16", [])
    assert not list(tmp_path.glob("pipelines/*.tier"))
