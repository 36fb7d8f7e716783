"""Waits for a process to reach a stage of a job, so that a fault can strike it right there."""

import contextlib
import functools
import re
import signal
import time
from collections import namedtuple

from support.program import PATIENCE_SECONDS

# A stage is known by a request to the store, which is held while the fault strikes.
REQUESTS = {
    "admit": "GET models/names/",
    "fetch": "GET models/shards/",
    "resume": r"GET jobs/.*/checkpoint\.",
    "denoise": r"PUT jobs/.*/checkpoint\.",
    "store-latent": r"PUT jobs/.*/latent\.",
    "store-video": r"PUT jobs/.*/video\.",
    "publish": r"PUT jobs/.*/result\.",
    "rebuild": "GET /",  # a listing, while Redis says so
}
WORKER_STAGES = ["fetch", "resume", "denoise", "store-latent", "decode", "store-video"]
SCHEDULER_STAGES = ["admit", "denoise", "decode", "publish", "rebuild"]

# These stages come only after another fault.
PROVOCATIONS = {"fetch": "terminate-worker", "resume": "pause", "rebuild": "wipe-redis"}
PROVOKE_SECONDS = 8

# A decode asks nothing of the store: its `exchange` is None, and its worker is held by SIGSTOP.
# `let_go` ends the hold before the `with` does.
Catch = namedtuple("Catch", "process exchange job let_go")


class Stages:
    """The process that is caught is its catcher's alone until the `with` ends."""

    def __init__(self, storm):
        self._storm, self._rig = storm, storm.rig

    def catch(self, stage):
        return self._catch_decode() if stage == "decode" else self._catch_request(stage)

    @contextlib.contextmanager
    def leader(self):
        """None if there is none just now."""
        free = [p for p in self._rig.running() if not p.disk and not p.is_afflicted]
        leader = next((p for p in free if p.leads() and self._claim(p)), None)
        try:
            yield leader
        finally:
            if leader:
                leader.is_afflicted = False

    def _claim(self, process):
        with self._rig.lock:
            is_free = not process.is_afflicted and not process.is_retired
            process.is_afflicted |= is_free
            return is_free

    def _has_asked_for(self, key):
        return any(request.key == key for request in self._rig.store.requests)

    def _wait(self, stage, probe):
        deadline, provoke_at = time.monotonic() + PATIENCE_SECONDS, 0
        provocation = None
        while not (found := probe()):
            assert not self._storm.is_over, "the run is over"
            assert time.monotonic() < deadline, f"nothing comes to {stage}"
            self._storm.keep_busy()
            if provocation and not provocation.done():
                provoke_at = time.monotonic() + PROVOKE_SECONDS
            elif time.monotonic() > provoke_at:
                provoke_at = time.monotonic() + PROVOKE_SECONDS
                if stage == "admit":
                    self._storm.submit()
                elif stage in PROVOCATIONS:
                    provocation = self._storm.strike_aside(PROVOCATIONS[stage], "denoise")
        return found

    @contextlib.contextmanager
    def _catch_request(self, stage):
        def wants(request):
            return (
                re.match(REQUESTS[stage], f"{request.method} {request.key}")
                and bool(request.process.disk) == (stage in WORKER_STAGES)
                and (stage != "rebuild" or self._rig.is_rebuilding())
                and self._claim(request.process)
            )

        while True:
            with self._rig.store.trap(wants) as trap:
                self._wait(stage, lambda trap=trap: trap.sprung.wait(0.05))
                request = trap.exchange.seen
                job = request.key.split("/")[1] if request.key.startswith("jobs/") else None
                latent = request.key.rpartition("/")[0] + "/latent.safetensors"
                is_past = stage == "denoise" and self._has_asked_for(latent)
                try:
                    if trap.exchange.is_awaited() and not is_past:
                        yield Catch(request.process, trap.exchange, job, trap.exchange.let_go)
                        return
                finally:
                    request.process.is_afflicted = False

    def _find_decode(self):
        time.sleep(0.02)
        for report in self._rig.table("reports").values():
            if report["status"] != "running" or report.get("left_device"):
                continue
            job = self._rig.record("jobs", report["id"])
            if job.get("stage") == "decode" and job["stages"][1].get("lease") == report["lease"]:
                for process in self._rig.running():
                    if process.worker_id() == job["stages"][1]["worker"] and self._claim(process):
                        return process, report
        return None

    @contextlib.contextmanager
    def _catch_decode(self):
        while True:
            worker, report = self._wait("decode", self._find_decode)
            video = f"jobs/{report['id']}/{report['lease']}/video.mp4"
            thaw = functools.partial(worker.process.send_signal, signal.SIGCONT)
            worker.process.send_signal(signal.SIGSTOP)
            try:
                if not self._has_asked_for(video):
                    yield Catch(worker, None, report["id"], thaw)
                    return
            finally:
                thaw()
                worker.is_afflicted = False
