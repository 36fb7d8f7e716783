"""The demo models on all of their captions. It takes minutes, so it runs only when it is named."""

import json
from pathlib import Path

import pytest
from demo.test_chain import judge_segments, render_chains
from farm.test_end_to_end import render_captions
from support.motion import CAPTIONS, judge, read_mp4
from support.program import DEMO_MODEL, write_batch


@pytest.mark.timeout(1800)
def test_all_captions(farm):
    _, verdicts = render_captions(farm, list(CAPTIONS))
    right = sum(got == want for got, want in zip(verdicts, CAPTIONS.values(), strict=True))
    print(f"{right} of {len(CAPTIONS)} captions are right")
    assert right >= 29


@pytest.mark.timeout(3600)
def test_all_captions_as_chains(farm):
    turns = {"left": "down", "down": "right", "right": "up", "up": "left"}
    chains = [(text, text.replace(way, turns[way])) for text, (_, way) in CAPTIONS.items()]
    right = sum(
        judge_segments(frames) == [CAPTIONS[text] for text in chain]
        for chain, (_, frames) in zip(chains, render_chains(farm, chains), strict=True)
    )
    print(f"{right} of {len(chains)} chains are right")
    assert right >= 29


@pytest.mark.timeout(3600)
def test_all_captions_in_int8(reelfarm):
    rows = [{"id": f"c{i}", "prompt": caption} for i, caption in enumerate(CAPTIONS)]
    words = ("--precision=fast", "--kernels=coop-f16", "--seed=1", "-o", "out")
    batch = write_batch(Path("batch.jsonl"), *rows)
    assert reelfarm.start("render", batch, "--model", DEMO_MODEL, *words).wait() == 0
    assert json.loads(Path("out/c0.result.json").read_text())["stages"][0]["precision"] == "fast"
    right = sum(judge(read_mp4(f"out/{row['id']}.mp4")) == CAPTIONS[row["prompt"]] for row in rows)
    print(f"{right} of {len(rows)} captions are right")
    assert right >= 29
