"""A proxy between a farm's processes and its store, which spoils the requests for chosen keys."""

import threading

from storage.faulty_proxy import FaultyProxy, relay


class Tampering(FaultyProxy):
    """For processes that start from now on. Applies `spoil[text]` to paths that have the text."""

    def __init__(self, farm):
        super().__init__(farm.program.env["AWS_ENDPOINT_URL"])
        self.spoil, self.gates = {}, []
        self.faults += [self._choose] * 10_000
        farm.program.env |= {"AWS_ENDPOINT_URL_S3": self.url, "AWS_MAX_ATTEMPTS": "1"}

    def _choose(self, exchange):
        chosen = (fault for text, fault in self.spoil.copy().items() if text in exchange.path)
        next(chosen, relay)(exchange)

    def hold(self, text):
        """Such requests wait until the result is set."""
        gate = threading.Event()
        self.gates.append(gate)
        self.spoil[text] = lambda exchange: gate.wait() and relay(exchange)
        return gate

    def count(self, method, text):
        return sum(seen.method == method and text in seen.path for seen in self.seen)

    def __exit__(self, *exception):
        for gate in self.gates:
            gate.set()
        super().__exit__(*exception)
