"""On a farm, the trained toys turn a prompt into a still, animate it and extend the clip."""

import io
import json

import numpy as np
from PIL import Image
from support.motion import find_shape, judge, read_mp4
from support.program import DEMO_MODEL

FRAMES = 17


def render_chains(farm, chains):
    """Each chain is a caption, and then those that extend it. Gives each still and its video."""
    for name in ("demo-still", "demo-i2v"):
        farm.program.run("model", "push", name, DEMO_MODEL.with_name(f"{name}-model"))
    farm.scheduler()
    farm.worker("one")
    for number, (prompt, *extend) in enumerate(chains, 1):
        request = {"id": f"chain-{number}", "model": "demo-i2v", "prompt": prompt, "seed": number}
        farm.send(json.dumps(request | {"still": {"model": "demo-still"}, "extend": extend}))
    for number in range(1, len(chains) + 1):
        result = farm.outcome(f"chain-{number}")
        path = farm.folder / "chain.mp4"
        path.write_bytes(farm.download(result["video"]))
        yield np.array(Image.open(io.BytesIO(farm.download(result["still"])))), read_mp4(path)


def judge_segments(frames):
    """Each begins on the last frame of the one before."""
    return [judge(frames[at : at + FRAMES]) for at in range(0, len(frames) - 1, FRAMES - 1)]


def test_a_still_becomes_a_clip_and_is_extended(farm):
    chain = ["a blue square moving left", "a blue square moving down"]
    ((still, frames),) = render_chains(farm, [chain])

    colour, centre = find_shape(still)
    assert colour == "blue"
    assert np.abs(find_shape(frames[0])[1] - centre).max() < 0.02
    assert len(frames) == 2 * FRAMES - 1
    assert judge_segments(frames) == [("blue", "left"), ("blue", "down")]
