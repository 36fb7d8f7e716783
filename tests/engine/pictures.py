"""A test picture, and the two ways in which official Wan brings one to a size."""

import numpy as np
import torch
from PIL import Image


def random_picture(width, height):
    """Blotches with grain on them, short of black and white so that no filter overshoots."""
    random = np.random.default_rng(0)
    blotches = Image.fromarray(random.integers(70, 186, (5, 6, 3), np.uint8))
    grain = random.integers(-25, 26, (height, width, 3))
    return (np.asarray(blotches.resize((width, height), Image.NEAREST)) + grain).astype(np.uint8)


def cover(picture, width, height):
    """[H,W,3], from 0 to 255."""
    image = Image.fromarray(picture)
    scale = max(width / image.width, height / image.height)
    image = image.resize((round(image.width * scale), round(image.height * scale)), Image.LANCZOS)
    left, top = (image.width - width) // 2, (image.height - height) // 2
    return torch.tensor(np.asarray(image)[top : top + height, left : left + width]).float()


def stretch(picture, width, height):
    """The same, and not rounded."""
    planes = torch.tensor(picture).float().permute(2, 0, 1)[None]
    planes = torch.nn.functional.interpolate(planes, (height, width), mode="bicubic")
    return planes[0].permute(1, 2, 0)
