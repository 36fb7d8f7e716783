"""`render` takes the batches that `submit` takes."""

import json
import os
from pathlib import Path

from support.program import DEMO_MODEL, QUICK, flags

RENDER = ("render", "--model", DEMO_MODEL, *flags(QUICK), "-o", "out")


def test_a_sheet_from_standard_input(reelfarm):
    done = reelfarm.run(*RENDER, "-", "--json", stdin="Id;Prompt;CFG\r\nfox;a, b;1,5\r\n")
    settings = json.loads(done.stdout)["settings"]
    assert (settings["prompt"], settings["cfg"]) == ("a, b", 1.5)
    assert Path("out/fox.mp4").is_file()


def test_seeds_make_a_folder_of_one_prompt(reelfarm):
    videos = reelfarm.run(*RENDER, "--prompt=x", "--seeds=1..2").stdout.split()
    assert len({Path(video).read_bytes() for video in videos}) == 2


def test_a_dry_run_writes_nothing(reelfarm):
    report = reelfarm.json(*RENDER, "--prompt=x", "--seeds=1..3", "--dry-run")
    assert (report["new"], report["gpus"]) == (3, 1)
    assert report["gpu_hours"] > 0 and report["eta_seconds"] > 0
    assert not os.listdir()
