"""Plays the scheduler's part towards a worker, so that a test decides what it gets and when."""

import json
import shutil

from support.program import DEMO_MODEL, QUICK, checked, wait_for

DIT = "transformer/diffusion_pytorch_model.safetensors"
SETTINGS = {
    "prompt": "a red circle",
    "negative_prompt": "",
    "fps": 16,
    "shift": 3,
    "sampler": "unipc",
    "seed": "7",
    "precision": "reference",
}
TASK_PARTITIONS = 16


class Dispatcher:
    def __init__(self, farm):
        self.farm = farm
        self.leases = 0

    def manifest(self, model="demo"):
        return json.loads(self.farm.download(f"{self.farm.store}/models/names/{model}"))["manifest"]

    def push_variant(self, name):
        """A model that differs from the demo in its DiT, whose bytes are returned."""
        folder = shutil.copytree(DEMO_MODEL, self.farm.folder / name)
        weights = bytearray((folder / DIT).read_bytes())
        weights[-4] ^= name.encode()[0]
        (folder / DIT).write_bytes(weights)
        self.farm.program.run("model", "push", name, folder)
        return bytes(weights)

    def assign(
        self, worker, job_id, settings=QUICK, model="demo", stage="denoise", copies=1, **fields
    ):
        """Sends it to every partition, of which the worker reads one. Returns the lease."""
        self.leases += 1
        lease = f"{self.leases}-test"
        task = {
            "version": 1,
            "id": job_id,
            "lease": lease,
            "worker": worker.id,
            "stage": stage,
            "manifest": self.manifest(model),
            "output": f"jobs/{job_id}/{stage}",
            "settings": SETTINGS | settings,
            **fields,
        }
        self.farm.redis.hdel(self.farm.key("reports"), job_id)
        self.farm.redis.hset(self.farm.key("leases"), job_id, lease)
        text = json.dumps(checked("task", task))
        for partition in [*range(TASK_PARTITIONS)] * copies:
            self.farm.producer.produce(f"{self.farm.name}.tasks", text, partition=partition)
        self.farm.producer.flush()
        return lease

    def record(self, job_id, lease, *steps):
        """Makes the job's record name these checkpoints, which is all that a worker reads of it."""
        named = [{"lease": lease, "step": step} for step in steps]
        self.farm.redis.hset(self.farm.key("jobs"), job_id, json.dumps({"checkpoints": named}))

    def order(self, worker, **fields):
        orders = {"version": 1, "id": worker.id, "prefetch_stage": "denoise", **fields}
        text = json.dumps(checked("worker-orders", orders))
        self.farm.redis.hset(self.farm.key("orders"), worker.id, text)

    def _await(self, table, schema, name, condition):
        def probe():
            text = self.farm.redis.hget(self.farm.key(table), name)
            report = text and checked(schema, json.loads(text))
            return report and condition(report) and report

        return wait_for(probe, f"a report of {name}")

    def task_report(self, job_id, condition):
        return self._await("reports", "task-report", job_id, condition)

    def last_report(self, job_id):
        return self.task_report(job_id, lambda report: report["status"] != "running")

    def worker_report(self, worker, condition=bool):
        return self._await("workers", "worker-report", worker.id, condition)

    def wait_until_heard(self, worker):
        """Until the worker has acted on the orders that stand now."""
        beat = self.worker_report(worker)["beat"]
        return self.worker_report(worker, lambda report: report["beat"] >= beat + 2)
