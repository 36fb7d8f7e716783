"""Feeds a farm with jobs, strikes it with the faults that a seed draws, and lets it settle."""

import json
import random
import time
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

from chaos.faults import EVERY_FAULT, FAULTS
from chaos.history import OVER
from chaos.rig import WORKERS
from chaos.stages import Stages
from support.program import PATIENCE_SECONDS

AT_ONCE = 3
MOST_MISSES = 30

Blow = namedtuple("Blow", "kind stage")


def time_of_day():
    """As in the farm's logs."""
    return time.strftime("%TZ", time.gmtime())


def draw_plan(seed, count):
    """Every kind once, if `count` allows. Then rounds in which each kind strikes in each of its
    stages. The order within a round is random."""
    draw = random.Random(f"{seed} faults")
    plan = [(kind, draw.choice(stages)) for kind, (_, stages) in FAULTS.items()]
    draw.shuffle(plan)
    while len(plan) < count:
        plan += draw.sample(EVERY_FAULT, len(EVERY_FAULT))
    return plan[:count]


class Storm:
    def __init__(self, rig, workload, seed):
        self.rig, self.workload, self.seed = rig, workload, seed
        self.stages = Stages(self)
        self.blows = []
        self.paused = set()  # the jobs that a fault is yet to resume
        self.is_over = False
        self._aside, self._extra_strikes = ThreadPoolExecutor(AT_ONCE), []
        self._ends = set()  # the jobs whose last event has come

    def submit(self):
        self.rig.send(self.workload.next_request())

    def keep_busy(self):
        """A fault that waits for a stage needs jobs that come to it."""
        with self.rig.lock:
            if len(self.workload.jobs) - len(self._ends) <= WORKERS:
                self.submit()

    def strike(self, kind, stage, number=0):
        draw = random.Random(f"{self.seed} fault {number}")
        for misses in range(MOST_MISSES):
            time.sleep(0.1 * misses)  # the farm may be without a leader for a while
            began = time_of_day()
            victim = FAULTS[kind][0](self, draw, stage)
            outcome = victim or "(missed)"
            print(f"{began} to {time_of_day()}  {kind:18} {stage:12} {outcome}", flush=True)
            if victim:
                self.blows.append(Blow(kind, stage))
                return
        raise AssertionError(f"{kind} in {stage} keeps missing")

    def strike_aside(self, kind, stage):
        """Beyond the plan. Its caller may be holding the very worker that it needs."""
        strike = self._aside.submit(self.strike, kind, stage)
        self._extra_strikes.append(strike)
        return strike

    def _watch(self):
        events = self.rig.heard["events"]
        known = len(events)
        self.rig.watch()
        news = [json.loads(message.value()) for message in events[known:]]
        self._ends |= {event["id"] for event in news if event["state"] in OVER}

    def run(self, fault_count, job_count):
        plan = draw_plan(self.seed, fault_count)
        with ThreadPoolExecutor(AT_ONCE) as pool, self._aside:
            strikes = [pool.submit(self.strike, *fault, i) for i, fault in enumerate(plan)]
            try:
                struck = 0
                while struck < len(plan) or not all(s.done() for s in self._extra_strikes):
                    struck = len([strike.result() for strike in strikes if strike.done()])
                    while len(self.workload.jobs) < job_count * min(1, 1.2 * struck / len(plan)):
                        self.submit()
                    self._watch()
            finally:
                self.is_over = True
                pool.shutdown(cancel_futures=True)
        for strike in self._extra_strikes:
            strike.result()
        self._settle()

    def _settle(self):
        self.rig.flush()
        ended, deadline = -1, 0
        while missing := self.workload.jobs.keys() - self._ends:
            if len(self._ends) > ended:
                ended, deadline = len(self._ends), time.monotonic() + PATIENCE_SECONDS
            assert time.monotonic() < deadline, f"these jobs never end: {sorted(missing)}"
            self._watch()
        for process in self.rig.running():
            process.wait_for_log("is ready|standing by")  # and so heeds SIGTERM
        for process in self.rig.running():
            process.is_retired = True
            assert process.stop() == 0, f"{process} does not stop cleanly"
        self._watch()
