#!/usr/bin/env python3
"""Runs reelfarm-bench beside diffusers on one GPU, and prints the tables of docs/performance.md.

Both get the same random weights and inputs, and their outputs are compared. Exits with 1 if a row
fails to run or its outputs differ.
"""

import argparse
import gc
import json
import math
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import diffusers
import numpy as np
import peer
import torch
from peer import Outcome, Timing, Video
from safetensors.torch import load_file

ROOT = Path(__file__).resolve().parents[1]
LEAST_COSINE, LEAST_DECIBELS = 0.999, 45


@dataclass(frozen=True)
class Row:
    workload: str
    video: Video
    flags: tuple[str, ...] = ()

    @property
    def has_peer(self) -> bool:
        """Quantized random weights are other weights."""
        return "--weights" not in self.flags


SMALL, MEDIUM = Video("1.3b", 832, 480, 33), Video("5b", 1088, 832, 121)
TINY = Video("tiny", 48, 32, 5)
ROWS = {
    "1.3b": Row("pass", SMALL),
    "1.3b-fast": Row("pass", SMALL, ("--fast",)),
    "1.3b-f16": Row("pass", SMALL, ("--kernels", "coop-f16")),
    "1.3b-plain": Row("pass", SMALL, ("--kernels", "plain")),
    "1.3b-q8_0": Row("pass", SMALL, ("--weights", "q8_0")),
    "1.3b-q4_k": Row("pass", SMALL, ("--weights", "q4_k")),
    "5b": Row("pass", MEDIUM),
    "5b-fast": Row("pass", MEDIUM, ("--fast",)),
    "5b-6gib": Row("pass", MEDIUM, ("--vram-budget", "6")),
    "14b": Row("pass", Video("14b", 1280, 720, 81)),
    "vae-2.1": Row("decode", SMALL),
    "vae-2.2": Row("decode", MEDIUM),
    "tiny": Row("pass", TINY),
    "vae-tiny": Row("decode", TINY),
}
USUAL_ROWS = ["1.3b", "1.3b-fast", "5b", "5b-fast", "vae-2.1", "vae-2.2"]

# By workload: the columns of the engine's kernels, and of diffusers' timings.
KERNELS = {"pass": ["linear", "self-attention"], "decode": ["convolution"]}
PEERS = {"pass": ["bf16", "compiled"], "decode": ["bf16", "f32"]}


@dataclass(frozen=True)
class Agreement:
    text: str
    suffices: bool


def compare_velocities(path: Path, want: torch.Tensor) -> Agreement:
    got = load_file(path)["latent"].double().flatten()
    cosine = float(torch.cosine_similarity(got, want.double().flatten(), dim=0))
    return Agreement(f"cosine {cosine:.5f}", cosine >= LEAST_COSINE)


def compare_frames(path: Path, want: torch.Tensor) -> Agreement:
    got = torch.from_numpy(np.fromfile(path, np.uint8)).view(*want.shape[:3], 4)[..., :3]
    errors = [float((a - b).square().mean()) for a, b in zip(got, want, strict=True)]
    decibels = 10 * math.log10(255**2 / (sum(errors) / len(errors)))
    return Agreement(f"{decibels:.1f} dB", decibels >= LEAST_DECIBELS)


def timing_text(timing: Timing | None) -> str:
    if not timing:
        return ""
    memory = f", {timing.peak_bytes / 2**30:.2f} GiB" if timing.peak_bytes else ""
    return f"{timing.seconds:.{3 if timing.seconds < 1 else 2}f} s{memory}"


def speed_text(kernel: dict[str, float] | None) -> str:
    """A device without timestamps times no kernel."""
    return f"{kernel['flop'] / kernel['seconds'] / 1e12:.3g}" if kernel else ""


class Comparison:
    def __init__(self, args: argparse.Namespace, output: Path) -> None:
        self.args, self.output = args, output
        self.device = torch.device(args.torch_device)
        self.outcomes: dict[tuple[str, Video], Outcome] = {}
        self.lines: dict[str, list[str]] = {}
        self.engine_device = ""

    def run_engine(self, row: Row) -> dict[str, Any]:
        video = row.video
        words = [self.args.program, row.workload, "--json", "--output", self.output, *row.flags]
        words += ["--model", video.model, "--size", f"{video.width}x{video.height}"]
        words += ["--frames", video.frames, "--runs", self.args.runs, "--device", self.args.device]
        done = subprocess.run(list(map(str, words)), stdout=subprocess.PIPE, text=True)
        if done.returncode:
            raise RuntimeError(f"reelfarm-bench exited with {done.returncode}")
        report: dict[str, Any] = json.loads(done.stdout)
        self.engine_device = report["device"]
        if self.device.type == "cuda" and self.engine_device != self.peer_device():
            sys.exit(
                f"the engine ran on {self.engine_device} and diffusers would on "
                f"{self.peer_device()}: see --device and --torch-device"
            )
        if "--fast" in row.flags and report["precision"] != "fast":
            raise RuntimeError(f"{self.engine_device} has no int8 products in this tier")
        return report

    def peer_device(self) -> str:
        on_gpu = self.device.type == "cuda"
        return torch.cuda.get_device_name(self.device) if on_gpu else "the CPU"

    def run_peer(self, row: Row) -> Outcome:
        """Once for all rows of one video."""
        key = (row.workload, row.video)
        if key not in self.outcomes:
            work = (row.video, self.device, self.args.runs)
            self.outcomes[key] = (
                peer.run_pass(*work, compiled=not self.args.no_compile)
                if row.workload == "pass"
                else peer.run_decode(*work)
            )
        return self.outcomes[key]

    def measure(self, row: Row) -> bool:
        """Adds the row's line, and says whether the outputs agree."""
        gc.collect()
        torch.cuda.empty_cache()  # the engine's budget is what it finds free
        report = self.run_engine(row)
        timings, agreement = {}, Agreement("not compared", True)
        if row.has_peer:
            outcome = self.run_peer(row)
            compare = compare_velocities if row.workload == "pass" else compare_frames
            timings, agreement = outcome.timings, compare(self.output, outcome.output)
        video = row.video
        cells = [
            f"{video.model.upper()}, {video.width}×{video.height}×{video.frames}",
            f"`{' '.join(row.flags)}`" if row.flags else "",
            timing_text(Timing(report["seconds"], report["peak_bytes"])),
            *(speed_text(report["kernels"].get(name)) for name in KERNELS[row.workload]),
            *(timing_text(timings.get(name)) for name in PEERS[row.workload]),
            agreement.text + ("" if agreement.suffices else ", **too low**"),
        ]
        line = f"| {' | '.join(cells)} |"
        print(line, file=sys.stderr)  # in case a later row is cut off
        self.lines.setdefault(row.workload, []).append(line)
        return agreement.suffices

    def print_tables(self) -> None:
        for workload, lines in self.lines.items():
            heads = [workload.capitalize(), "Flags", "reelfarm"]
            heads += [f"{name.capitalize()}, TFLOP/s" for name in KERNELS[workload]]
            heads += [f"diffusers, {name}" for name in PEERS[workload]] + ["Agreement"]
            print(f"| {' | '.join(heads)} |", "|---" * len(heads) + "|", *lines, "", sep="\n")
        if self.lines:
            print(
                f"reelfarm on {self.engine_device}; diffusers {diffusers.__version__} with torch "
                f"{torch.__version__} on {self.peer_device()}. Medians of {self.args.runs}."
            )


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    rows_help = f"any of {', '.join(ROWS)}; by default {' '.join(USUAL_ROWS)}"
    add("--rows", nargs="+", choices=ROWS, default=USUAL_ROWS, metavar="ROW", help=rows_help)
    add("--runs", type=int, default=3, help="timed ones, after a warm-up; by default 3")
    add("--no-compile", action="store_true", help="leave out torch.compile")
    add("--size", type=int, nargs=3, metavar=("W", "H", "FRAMES"), help="instead of each row's")
    add("--program", type=Path, default=ROOT / "build/reelfarm-bench")
    add("--device", type=int, default=0, help="as `reelfarm devices` numbers them")
    add("--torch-device", default="cuda", help="the same GPU, like cuda:1; or cpu, to rehearse")
    args = parser.parse_args(words)
    if args.runs < 1:
        parser.error("--runs must be 1 or more")
    if not args.program.is_file():
        parser.error(f"{args.program} is missing: run make")
    if args.torch_device != "cpu" and not torch.cuda.is_available():
        parser.error("torch finds no CUDA; to rehearse: --torch-device cpu --rows tiny vae-tiny")
    return args


def main(words: list[str]) -> int:
    args = parse_arguments(words)
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        comparison = Comparison(args, Path(scratch, "output"))
        for name in args.rows:
            row = ROWS[name]
            if args.size:
                row = replace(row, video=Video(row.video.model, *args.size))
            try:
                failures += not comparison.measure(row)
            except RuntimeError as error:  # torch's too, as when it runs out of memory
                print(f"{name}: {error}", file=sys.stderr)
                failures += 1
    comparison.print_tables()
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
