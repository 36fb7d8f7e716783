"""The engine's resizing against Pillow's and torch's."""

import subprocess

import numpy as np
import pytest
from pictures import cover, random_picture, stretch

pytestmark = pytest.mark.sanitize


# Pillow rounds between its two passes as well as after them.
@pytest.mark.parametrize(("method", "tolerance"), [(cover, 1), (stretch, 0.51)])
@pytest.mark.parametrize("size", [(64, 32), (403, 302), (97, 351), (21, 13), (1, 1), (500, 2)])
def test_resizing(build, method, tolerance, size):
    picture = random_picture(*size)
    words = [build / "tests/picture_driver", method.__name__, *map(str, size), "64", "32"]
    done = subprocess.run(words, input=picture.tobytes(), capture_output=True, check=True)
    got = np.frombuffer(done.stdout, np.uint8).reshape(32, 64, 3)
    assert np.abs(got - method(picture, 64, 32).numpy()).max() <= tolerance
