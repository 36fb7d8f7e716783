"""`precision: fast` against the engine's own reference precision."""

from dataclasses import replace

import torch
from engine_runner import Video, cosine

VIDEO = Video(steps=1, cfg=1)


def test_it_stays_close(engine, wan):
    want = engine.denoise(wan.folder, VIDEO)
    got = engine.denoise(wan.folder, replace(VIDEO, fast=True))
    print(f"\n{engine.tier}: fast cosine {cosine(got, want):.7f}")
    assert cosine(got, want) >= 0.999
    assert torch.equal(got, want) == (engine.tier == "plain")  # which has no int8 products
    assert engine.peak_bytes <= engine.planned_bytes
