"""Redis loses its data at the worst moment: a job is in the outbox, and not yet in Kafka."""

import contextlib
import select
import socket
import socketserver
import threading
from urllib.parse import urlsplit

from support.program import wait_for


class Relay(socketserver.BaseRequestHandler):
    """Stands before Redis, and wipes the farm's keys just before the first mail is collected."""

    def wipe_once(self):
        farm = self.server.farm
        if not self.server.wiped and farm.redis.llen(farm.key("outbox")):
            farm.redis.delete(*farm.redis.keys(farm.key("*")))
            self.server.wiped = True

    def handle(self):
        url = urlsplit(self.server.farm.program.env["REELFARM_REDIS"])
        with socket.create_connection((url.hostname, url.port)) as redis:
            peers = {self.request: redis, redis: self.request}
            with contextlib.suppress(ConnectionError):
                while data := (source := select.select(peers, [], [])[0][0]).recv(1 << 16):
                    if b"LRANGE" in data:
                        self.wipe_once()
                    peers[source].sendall(data)


def test_a_request_is_read_again_if_its_job_was_lost_with_the_outbox(farm):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.farm, relay.wiped, relay.daemon_threads = farm, False, True
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        try:
            scheduler = farm.scheduler(f"--redis=redis://127.0.0.1:{relay.server_address[1]}")
            farm.request("job")
            scheduler.wait_for_log("Redis has lost")
            farm.request("later")
            wait_for(lambda: farm.events("later"), "the later job")
            assert [event["id"] for event in farm.events()] == ["job", "later"]
        finally:
            relay.shutdown()
