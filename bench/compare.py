#!/usr/bin/env python3
"""Runs reelfarm-bench beside diffusers on one GPU, and prints the tables of docs/performance.md.

Both get the same random weights and inputs, and their outputs are compared. Exits with 1 if a row
fails to run or its outputs differ.
"""

import argparse
import gc
import json
import shutil
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import diffusers
import numpy as np
import peer
import torch
from peer import Timing, Work
from peer_finishing import FinishingModel
from peer_images import ImageModel
from PIL import Image
from safetensors.torch import load_file

ROOT = Path(__file__).resolve().parents[1]
LEAST_COSINE, LEAST_DECIBELS = 0.999, 45
LEAST_IMAGE_DECIBELS = 33  # after all steps, against the reference in f32


@dataclass(frozen=True)
class Row:
    workload: str
    work: Work
    flags: tuple[str, ...] = ()
    compiled: bool = False  # diffusers is timed with torch.compile too
    runs: int = 3

    @property
    def all_flags(self) -> tuple[str, ...]:
        numbers = {"--lora": self.work.lora_rank, "--steps": self.work.steps}
        return self.flags + tuple(w for flag, n in numbers.items() if n for w in (flag, str(n)))

    @property
    def title(self) -> str:
        work = self.work
        if self.workload == "text":
            return f"{'TINY' if work.model == 'tiny' else 'UMT5-XXL'}, {work.prompt_tokens} tokens"
        frames = "" if self.workload == "image" else f"×{work.frames}"
        return f"{work.model.upper()}, {work.width}×{work.height}{frames}"


SMALL, MEDIUM = Work("1.3b", 832, 480, 33), Work("5b", 1088, 832, 121)
LARGE, STILL = Work("14b", 832, 480, 81), Work("1.3b", 1024, 1024, 1)
TINY = Work("tiny", 48, 32, 5)
FAST, AS_TRAINED = ("--fast",), ("--as-trained",)
USUAL_ROWS = {
    "5b": Row("pass", MEDIUM, compiled=True),
    "5b-fast": Row("pass", MEDIUM, FAST, compiled=True),
    "5b-trained": Row("pass", MEDIUM, AS_TRAINED),
    "5b-trained-fast": Row("pass", MEDIUM, AS_TRAINED + FAST),
    "5b-odd": Row("pass", Work("5b", 960, 544, 49), compiled=True),
    "1.3b": Row("pass", SMALL, compiled=True),
    "1.3b-fast": Row("pass", SMALL, FAST, compiled=True),
    "1.3b-trained": Row("pass", SMALL, AS_TRAINED),
    "1.3b-trained-fast": Row("pass", SMALL, AS_TRAINED + FAST),
    "1.3b-odd": Row("pass", Work("1.3b", 624, 624, 49), compiled=True),
    "1.3b-short": Row("pass", Work("1.3b", 512, 320, 9)),
    "1.3b-still": Row("pass", STILL),
    "1.3b-lora": Row("pass", replace(SMALL, lora_rank=64)),
    "1.3b-q4_k-lora": Row("pass", replace(SMALL, lora_rank=64), ("--weights", "q4_k")),
    "vae-2.1": Row("decode", SMALL),
    "vae-2.1-still": Row("decode", STILL),
    "vae-2.2": Row("decode", MEDIUM, runs=1),
    "vae-2.2-short": Row("decode", Work("5b", 512, 320, 9)),
    "text": Row("text", SMALL),
    "encode-5b": Row("encode", Work("5b", 1280, 704, 1)),
    "encode-14b": Row("encode", LARGE),
    "14b-480p": Row("pass", LARGE, runs=1),
    "14b-480p-fast": Row("pass", LARGE, FAST, runs=1),
}


def image_rows(model: str, steps: int, large_steps: int, runs: int = 3) -> dict[str, Row]:
    def row(side: int, steps: int, flags: tuple[str, ...] = ()) -> Row:
        return Row("image", Work(model, side, side, 1, steps=steps), flags, True, runs)

    return {
        model: row(1024, steps),
        f"{model}-fast": row(1024, steps, FAST),
        f"{model}-small": row(512, steps),
        f"{model}-large": row(2048, large_steps),
    }


# Each with its recipe's steps, but for MOSS-Image, whose 50 would take minutes a row.
IMAGE_ROWS = image_rows("klein-4b", 4, 4) | image_rows("z-image", 8, 8)
IMAGE_ROWS |= image_rows("moss-image", 10, 5, runs=1)
FINISHING_ROWS = {
    work.model: Row("finish", work, compiled=True, runs=21)
    for work in [
        Work("compact", 832, 480, 81),
        Work("rrdb", 832, 480, 33),
        Work("rife", 1280, 720, 81),
        Work("prism-16", 960, 540, 81),
        Work("prism-64", 960, 540, 81),
    ]
}
ROWS = USUAL_ROWS | IMAGE_ROWS | FINISHING_ROWS
ROWS |= {
    "1.3b-f16": Row("pass", SMALL, ("--kernels", "coop-f16")),
    "1.3b-plain": Row("pass", SMALL, ("--kernels", "plain")),
    "1.3b-q8_0": Row("pass", SMALL, ("--weights", "q8_0")),
    "1.3b-q4_k": Row("pass", SMALL, ("--weights", "q4_k")),
    "5b-6gib": Row("pass", MEDIUM, ("--vram-budget", "6")),
    "14b": Row("pass", Work("14b", 1280, 720, 81), runs=1),
    "text-short": Row("text", replace(SMALL, prompt_tokens=64)),
    "tiny": Row("pass", TINY, compiled=True),
    "tiny-trained-fast": Row("pass", TINY, AS_TRAINED + FAST),
    "tiny-lora": Row("pass", replace(TINY, lora_rank=8)),
    "tiny-q8_0-lora": Row("pass", replace(TINY, lora_rank=8), ("--weights", "q8_0")),
    "vae-tiny": Row("decode", TINY),
    "text-tiny": Row("text", replace(TINY, prompt_tokens=21)),
    "encode-tiny": Row("encode", TINY),
}
ROWS |= {
    model: Row("image", replace(TINY, model=model, steps=2), compiled=True)
    for model in ("tiny-klein", "tiny-z-image", "tiny-moss")
}
ROWS |= {
    model: Row("finish", Work(model, 12, 10, 2), compiled=True)
    for model in ("tiny-compact", "tiny-rrdb", "tiny-rife", "tiny-prism")
}


@dataclass(frozen=True)
class Agreement:
    text: str
    suffices: bool = True


def compare_values(path: Path, want: torch.Tensor) -> Agreement:
    got = load_file(path)["latent"].to(want.device).double().flatten()
    cosine = float(torch.cosine_similarity(got, want.double().flatten(), dim=0))
    return Agreement(f"cosine {cosine:.5f}", cosine >= LEAST_COSINE)


def compare_frames(path: Path, want: torch.Tensor) -> Agreement:
    """`want` is [1,3,T,H,W], from -1 to 1."""
    frames = want[0].permute(1, 2, 3, 0)
    got = torch.from_numpy(np.fromfile(path, np.uint8)).to(want.device).view(*frames.shape[:3], 4)
    pairs = zip(got[..., :3], frames, strict=True)
    errors = torch.stack([(a - 127.5 * (b + 1)).square().mean() for a, b in pairs])
    decibels = float(10 * torch.log10(255**2 / errors.mean()))
    return Agreement(f"{decibels:.1f} dB", decibels >= LEAST_DECIBELS)


def compare_pictures(path: Path, want: torch.Tensor) -> Agreement:
    errors = np.array(Image.open(path).convert("RGB"), np.float64) - want.numpy()
    decibels = float(10 * np.log10(255**2 / np.square(errors).mean()))
    return Agreement(f"{decibels:.1f} dB", decibels >= LEAST_IMAGE_DECIBELS)


@dataclass(frozen=True)
class Workload:
    network: Callable[[str, torch.device], peer.Network] | None  # for a SavedModel
    compare: Callable[[Path, torch.Tensor], Agreement]
    kernels: tuple[str, ...]  # the columns of the engine's kernels
    timings: tuple[str, ...] = ("bf16",)  # and of the peer's: eager, then compiled
    peer_name: str = "diffusers"
    rates: tuple[str, ...] = ()  # more columns, of the engine's report


SavedModel = ImageModel | FinishingModel
SAVED_MODELS: dict[str, type[SavedModel]] = {"image": ImageModel, "finish": FinishingModel}


WORKLOADS = {
    "pass": Workload(peer.Dit, compare_values, ("linear", "self-attention"), ("bf16", "compiled")),
    "decode": Workload(peer.VaeDecoder, compare_frames, ("convolution",)),
    "text": Workload(peer.TextEncoder, compare_values, ("linear",)),
    "encode": Workload(peer.VaeEncoder, compare_values, ("convolution",)),
    "image": Workload(None, compare_pictures, ("linear", "self-attention"), ("bf16", "compiled")),
    "finish": Workload(
        None,
        compare_frames,
        ("convolution",),
        ("f16", "compiled"),
        "PyTorch",
        ("frames_per_second",),
    ),
}


@dataclass
class Result:
    """What is known of a row so far."""

    output: Path
    report: dict[str, Any] = field(default_factory=dict)  # the engine's
    timings: dict[str, Timing] = field(default_factory=dict)  # diffusers'
    agreement: Agreement = Agreement("not compared")
    failed: bool = False


def timing_text(timing: Timing | None) -> str:
    if not timing:
        return ""
    memory = f", {timing.peak_bytes / 2**30:.2f} GiB" if timing.peak_bytes else ""
    places = 3 + (timing.seconds < 0.1) + (timing.seconds < 0.01)
    return f"{timing.seconds:.{places}f} s{memory}"


def speed_text(kernel: dict[str, float] | None) -> str:
    """A device without timestamps times no kernel."""
    return f"{kernel['flop'] / kernel['seconds'] / 1e12:.4g}" if kernel else ""


def table_line(row: Row, result: Result) -> str:
    workload, report, agreement = WORKLOADS[row.workload], result.report, result.agreement
    verdict = [agreement.text] + ["**too low**"] * (not agreement.suffices)
    cells = [
        row.title,
        f"`{' '.join(row.all_flags)}`" if row.all_flags else "",
        str(row.runs),
        timing_text(Timing(report["seconds"], report["peak_bytes"]) if report else None),
        *(f"{report[name]:.1f}" if report else "" for name in workload.rates),
        *(speed_text(report.get("kernels", {}).get(name)) for name in workload.kernels),
        *(timing_text(result.timings.get(name)) for name in workload.timings),
        ", ".join(verdict + ["**failed**"] * result.failed),
    ]
    return f"| {' | '.join(cells)} |"


class Peer:
    """One network in diffusers, built when it is first needed."""

    def __init__(self, device: torch.device, saved_model: SavedModel | None) -> None:
        self.device = device
        self.network: peer.Network | SavedModel | None = saved_model
        self.work: Work | None = None  # the latest, which the next row may share
        self.output: torch.Tensor | None = None
        self.timings: dict[str, Timing] = {}

    def compare(self, row: Row, result: Result) -> None:
        workload = WORKLOADS[row.workload]
        if not self.network:
            assert workload.network
            self.network = workload.network(row.work.model, self.device)
        if row.work != self.work:
            self.work = self.output = None  # or the peak would count it
            self.output, timing = self.network.measure(row.work, row.runs)
            self.work, self.timings = row.work, {workload.timings[0]: timing}
        result.timings = self.timings
        if result.report and "--weights" not in row.flags:  # quantized random weights are others
            result.agreement = workload.compare(result.output, self.output)
        if row.compiled and "compiled" not in self.timings:
            assert isinstance(self.network, peer.Dit | SavedModel)
            self.timings["compiled"] = self.network.time_compiled(row.work, row.runs)


class Comparison:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args, self.scratch = args, scratch
        self.device = torch.device(args.torch_device)
        self.results: dict[Row, Result] = {}
        self.saved_model: SavedModel | None = None  # whose files the engine reads

    def peer_device(self) -> str:
        on_gpu = self.device.type == "cuda"
        return torch.cuda.get_device_name(self.device) if on_gpu else "the CPU"

    def run_engine(self, row: Row, result: Result) -> None:
        work = row.work
        words = [self.args.program, row.workload, "--json", "--output", result.output]
        model = self.saved_model.folder if self.saved_model else work.model
        words += ["--model", model, "--size", f"{work.width}x{work.height}"]
        words += ["--frames", work.frames, "--prompt-tokens", work.prompt_tokens, *row.all_flags]
        words += ["--runs", row.runs, "--device", self.args.device]
        words += ["--pipeline-cache", self.scratch / "pipelines"]
        done = subprocess.run(list(map(str, words)), stdout=subprocess.PIPE, text=True)
        if done.returncode:
            raise RuntimeError(f"reelfarm-bench exited with {done.returncode}")
        report = json.loads(done.stdout)
        if self.device.type == "cuda" and report["device"] != self.peer_device():
            sys.exit(
                f"the engine ran on {report['device']} and diffusers would on "
                f"{self.peer_device()}: see --device and --torch-device"
            )
        if "--fast" in row.flags and report["precision"] != "fast":
            raise RuntimeError(f"{report['device']} has no int8 products in this tier")
        result.report = report

    def compare_precisions(self, row: Row, result: Result) -> None:
        reference = self.results[reference_of(row)]
        if result.report and reference.report:
            agreement = compare_values(result.output, load_file(reference.output)["latent"])
            result.agreement = replace(agreement, text=f"{agreement.text} with `reference`")

    def attempt(self, step: Callable[[Row, Result], None], row: Row) -> None:
        """Prints the row as far as it is known, in case the run is cut off."""
        result = self.results[row]
        try:
            step(row, result)
        except Exception:  # torch and diffusers raise all kinds, and other rows may still run
            traceback.print_exc(limit=-3)
            result.failed = True
        print(row.workload, table_line(row, result), file=sys.stderr)

    def measure(self, rows: list[Row]) -> None:
        """Rows of one network. The engine goes first, as its budget is what it finds free."""
        self.saved_model = None
        gc.collect()
        torch.cuda.empty_cache()
        if rows[0].workload in SAVED_MODELS:
            name = rows[0].work.model
            self.saved_model = SAVED_MODELS[rows[0].workload](
                name, self.device, self.scratch / name
            )
        for row in rows:
            self.results[row] = Result(self.scratch / str(len(self.results)))
            self.attempt(self.run_engine, row)
        other = Peer(self.device, self.saved_model)
        for row in rows:
            if "--as-trained" not in row.flags:
                self.attempt(other.compare, row)
            elif row != reference_of(row):
                self.attempt(self.compare_precisions, row)
        torch.compiler.reset()  # compiled code may hold on to the network
        if self.saved_model:
            shutil.rmtree(self.saved_model.folder)  # together they would take 60 GB

    def print_tables(self) -> None:
        for name, workload in WORKLOADS.items():
            lines = [
                table_line(r, known) for r, known in self.results.items() if r.workload == name
            ]
            heads = [name.capitalize(), "Flags", "Runs", "reelfarm"]
            heads += [rate.replace("_", " ").capitalize() for rate in workload.rates]
            heads += [f"{kernel.capitalize()}, TFLOP/s" for kernel in workload.kernels]
            heads += [f"{workload.peer_name}, {timing}" for timing in workload.timings] + [
                "Agreement"
            ]
            if lines:
                print(f"| {' | '.join(heads)} |", "|---" * len(heads) + "|", *lines, "", sep="\n")
        reports = [result.report for result in self.results.values() if result.report]
        if reports:
            sets = " and ".join(dict.fromkeys(report["kernel_set"] for report in reports))
            print(
                f"reelfarm with the {sets} kernels on {reports[0]['device']}; diffusers "
                f"{diffusers.__version__} with torch {torch.__version__} on {self.peer_device()}. "
                "Times are medians of the runs."
            )


def reference_of(row: Row) -> Row:
    return replace(row, flags=tuple(flag for flag in row.flags if flag != "--fast"))


def rows_by_network(args: argparse.Namespace) -> list[list[Row]]:
    groups: dict[tuple[str, str], list[Row]] = {}
    for name in args.rows:
        row = ROWS[name]
        row = replace(
            row, runs=args.runs or row.runs, compiled=row.compiled and not args.no_compile
        )
        if args.size:
            width, height, frames = args.size
            row = replace(row, work=replace(row.work, width=width, height=height, frames=frames))
        group = groups.setdefault((row.workload, row.work.model), [])
        group += [reference_of(row), row] if "--as-trained" in row.flags else [row]
    return [list(dict.fromkeys(group)) for group in groups.values()]


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    rows_help = f"any of {', '.join(ROWS)}; by default those up to {list(USUAL_ROWS)[-1]}"
    add("--rows", nargs="+", choices=ROWS, default=USUAL_ROWS, metavar="ROW", help=rows_help)
    add("--runs", type=int, help="timed ones, after a warm-up; by default those of each row")
    add("--no-compile", action="store_true", help="leave out torch.compile")
    add("--size", type=int, nargs=3, metavar=("W", "H", "FRAMES"), help="instead of each row's")
    add("--program", type=Path, default=ROOT / "build/reelfarm-bench")
    add("--device", type=int, default=0, help="as `reelfarm devices` numbers them")
    add("--torch-device", default="cuda", help="the same GPU, like cuda:1; or cpu, to rehearse")
    args = parser.parse_args(words)
    if args.runs is not None and args.runs < 1:
        parser.error("--runs must be 1 or more")
    if not args.program.is_file():
        parser.error(f"{args.program} is missing: run make")
    if args.torch_device != "cpu" and not torch.cuda.is_available():
        parser.error("torch finds no CUDA; to rehearse: --torch-device cpu --rows tiny vae-tiny")
    return args


def main(words: list[str]) -> int:
    args = parse_arguments(words)
    with tempfile.TemporaryDirectory() as scratch:
        comparison = Comparison(args, Path(scratch))
        for rows in rows_by_network(args):
            comparison.measure(rows)
    comparison.print_tables()
    return int(any(r.failed or not r.agreement.suffices for r in comparison.results.values()))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
