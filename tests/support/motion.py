"""Reads from a video's pixels which colour its shape has and which way it moves."""

from pathlib import Path

import numpy as np

COLOURS = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1), "yellow": (1, 1, 0)}
SHAPES = ("circle", "square")
DIRECTIONS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}

# Every prompt that the demo model knows, with the verdict that its video must get.
CAPTIONS = {
    f"a {colour} {shape} moving {direction}": (colour, direction)
    for colour in COLOURS
    for shape in SHAPES
    for direction in DIRECTIONS
}
NO_ANSWER = (None, None)

LIT = 128  # a channel above this is on; the ground has none on
MIN_AREA, MAX_AREA = 0.02, 0.3  # of the frame
MIN_PURITY = 0.9  # the share of lit pixels that have the shape's colour
MAX_SPREAD = 1.3  # the shape's moment of inertia over that of a disc of its area
MIN_TRAVEL = 0.15  # of the frame's side
MAX_DRIFT = 0.25  # sideways, as a share of the travel
MIN_STEADINESS = 0.75  # the share of steps that go forward


def judge(frames: np.ndarray) -> tuple[str | None, str | None]:
    """Returns (colour, direction) for uint8 RGB frames of shape [T, H, W, 3].

    Returns NO_ANSWER unless every frame shows one solid shape on a dark ground, which keeps its
    colour and moves steadily along one axis.
    """
    shapes = [find_shape(frame) for frame in frames]
    found = [shape for shape in shapes if shape is not None]
    colours = {colour for colour, _ in found}
    if len(found) < len(frames) or len(colours) != 1:
        return NO_ANSWER
    direction = _find_direction(np.array([centre for _, centre in found]))
    return (colours.pop(), direction) if direction else NO_ANSWER


def read_mp4(path: Path | str) -> np.ndarray:
    """Decodes a video to uint8 RGB frames of shape [T, H, W, 3]."""
    import av  # here, so that judging needs numpy alone

    with av.open(str(path)) as video:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])


def find_shape(frame: np.ndarray) -> tuple[str, np.ndarray] | None:
    """The colour of the frame's one shape, and its centre as shares of width and height."""
    channels = frame > LIT
    lit = channels.any(axis=-1)
    if not MIN_AREA <= lit.mean() <= MAX_AREA:
        return None
    points = np.argwhere(lit)
    if points.var(axis=0).sum() > MAX_SPREAD * len(points) / (2 * np.pi):
        return None
    for colour, pattern in COLOURS.items():
        if (channels[lit] == pattern).all(axis=-1).mean() >= MIN_PURITY:
            return colour, (points.mean(axis=0) / lit.shape)[::-1]
    return None


def _find_direction(centres: np.ndarray) -> str | None:
    for direction, (x, y) in DIRECTIONS.items():
        along, across = centres @ (x, y), centres @ (y, x)
        travel = along[-1] - along[0]
        if (
            travel >= MIN_TRAVEL
            and np.ptp(across) <= MAX_DRIFT * travel
            and (np.diff(along) > 0).mean() >= MIN_STEADINESS
        ):
            return direction
    return None
