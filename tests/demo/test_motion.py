"""The judge names what a clip shows, and nothing when it shows no moving shape."""

import av
import numpy as np
import pytest
from support.motion import CAPTIONS, NO_ANSWER, judge, read_mp4

PAINT = {
    "red": (220, 40, 40),
    "green": (40, 200, 70),
    "blue": (50, 80, 230),
    "yellow": (230, 210, 50),
    "white": (240, 240, 240),
}
VELOCITY = {"left": (-3, 0), "right": (3, 0), "up": (0, -3), "down": (0, 3)}


def draw(colour="red", shape="circle", velocity=(3, 0), centre=(64, 64)):
    t, y, x = np.mgrid[-8:9, :128, :128]
    dx, dy = x - centre[0] - velocity[0] * t, y - centre[1] - velocity[1] * t
    distance = np.hypot(dx, dy) if shape == "circle" else np.maximum(abs(dx), abs(dy))
    return np.where((distance < 16)[..., None], PAINT[colour], 20).astype(np.uint8)


def test_every_caption_gets_its_verdict():
    assert len(CAPTIONS) == 32
    for caption, verdict in CAPTIONS.items():
        _, colour, shape, _, direction = caption.split()
        assert judge(draw(colour, shape, VELOCITY[direction])) == verdict == (colour, direction)


WRONG_CLIPS = {
    "noise": lambda: np.random.default_rng(0).integers(0, 256, draw().shape, dtype=np.uint8),
    "black": lambda: np.zeros_like(draw()),
    "flat red": lambda: np.full_like(draw(), PAINT["red"]),
    "still": lambda: draw(velocity=(0, 0)),
    "one frame": lambda: draw()[:1],
    "diagonal": lambda: draw(velocity=(3, 3)),
    "jump": lambda: draw()[[0] * 8 + [16] * 9],
    "white": lambda: draw("white"),
    "two shapes": lambda: np.maximum(draw(centre=(64, 30)), draw(centre=(64, 98))),
    "changes colour": lambda: np.concatenate([draw("red")[:9], draw("blue")[9:]]),
    "vanishes": lambda: np.concatenate([draw()[:13], np.zeros_like(draw()[13:])]),
}


@pytest.mark.parametrize("name", WRONG_CLIPS)
def test_no_answer(name):
    assert judge(WRONG_CLIPS[name]()) == NO_ANSWER


def test_verdict_survives_h264(tmp_path):
    path = tmp_path / "clip.mp4"
    with av.open(str(path), "w") as video:
        stream = video.add_stream("h264", rate=8, width=128, height=128, pix_fmt="yuv420p")
        for frame in draw("blue", "square", VELOCITY["up"]):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        video.mux(stream.encode())
    frames = read_mp4(path)
    assert frames.shape == (17, 128, 128, 3)
    assert judge(frames) == ("blue", "up")
