"""An address for each service, so that it can keep the port that its unit or manifest names."""

import http.client
import random

from support.program import PATIENCE_SECONDS


def own_address():
    return "127." + ".".join(str(random.SystemRandom().randint(1, 254)) for _ in range(3))


def get(address, port, path, **headers):
    """Returns the status and the body, or None twice while nothing listens there."""
    connection = http.client.HTTPConnection(address, port, timeout=PATIENCE_SECONDS)
    try:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()
    except ConnectionRefusedError:
        return None, None
    finally:
        connection.close()
