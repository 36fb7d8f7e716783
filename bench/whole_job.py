#!/usr/bin/env python3
"""Times a batch of whole jobs in `reelfarm render` against the time that the GPU was busy.

The model is TI2V-5B on random bf16 weights, and each job has a prompt of its own. Flags that are
not listed here go to `render`. Exits with 1 if a job after the first misses the bar.
"""

import argparse
import json
import math
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import save_file

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests/layouts"))

from checkpoints import checkpoint  # noqa: E402

BAR = 0.15
PROMPT = "a red fox trotting through deep snow at dawn while the camera follows it, take {}"


def random_tensor(name: str, shape: torch.Size) -> torch.Tensor:
    """Scaled so that activations stay near 1."""
    values = torch.randn(shape, device="cuda" if torch.cuda.is_available() else "cpu")
    if name.endswith("bias"):
        values *= 0.1
    elif re.search("norm|gamma", name):
        values = 1 + 0.2 * values
    elif name != "shared.weight":
        values /= math.sqrt(math.prod(shape[1:]))
    return values.bfloat16().cpu()


def write_tokenizer(path: Path, tokens: int) -> None:
    """The demo model's, padded to as many pieces as the text encoder expects."""
    tokenizer = json.loads((ROOT / "examples/demo-model/tokenizer/tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    vocabulary += [[f"▁{number}.", -20.0] for number in range(tokens - len(vocabulary))]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(tokenizer))


def write_model(folder: Path, tiny: bool) -> None:
    torch.manual_seed(0)
    wan = checkpoint("ti2v-5b", full_size=not tiny)
    for part, shapes in (
        ("transformer", wan.dits[0].spelled("diffusers")),
        ("text_encoder", wan.text.spelled("transformers")),
        ("vae", wan.vae.spelled("diffusers")),
    ):
        (folder / part).mkdir(parents=True)
        state = {name: random_tensor(name, like.shape) for name, like in shapes.items()}
        save_file(state, folder / part / "model.safetensors")
    write_tokenizer(folder / "tokenizer/tokenizer.json", wan.tokens)
    torch.cuda.empty_cache()


@dataclass(frozen=True)
class Job:
    seconds: float  # from the end of the job before, or from the program's start
    stages: list[dict[str, float]]

    @property
    def busy_seconds(self) -> float:
        return sum(stage["device_seconds"] for stage in self.stages)

    @property
    def overhead(self) -> float:
        return self.seconds / self.busy_seconds - 1


def render(program: Path, model: Path, scratch: Path, count: int, flags: list[str]) -> list[Job]:
    batch = "".join(
        json.dumps({"id": f"job-{i}", "prompt": PROMPT.format("a" * i), "seed": i}) + "\n"
        for i in range(count)
    )
    words = [program, "render", "-", "--model", model, "-o", scratch / "out", "--json", *flags]
    last_end = time.time()
    done = subprocess.run(list(map(str, words)), input=batch, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"render exited with {done.returncode}")
    jobs = []
    for result in map(json.loads, done.stdout.splitlines()):
        end = result["updated_ms"] / 1000
        jobs.append(Job(end - last_end, result["stages"]))
        last_end = end
    return jobs


def print_table(jobs: list[Job]) -> None:
    print("| Job | Wall | GPU busy | More | Denoise, busy of wall | Decode, busy of wall |")
    print("|---|---|---|---|---|---|")
    for number, job in enumerate(jobs, 1):
        cells = [
            "1, cold" if number == 1 else str(number),
            f"{job.seconds:.2f} s",
            f"{job.busy_seconds:.2f} s",
            f"{100 * job.overhead:.1f} %",
            *(f"{s['device_seconds']:.2f} of {s['seconds']:.2f} s" for s in job.stages),
        ]
        print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--program", type=Path, default=ROOT / "build/reelfarm")
    parser.add_argument("--model", type=Path, help="kept here, and written only if it is missing")
    parser.add_argument("--jobs", type=int, default=4)
    parser.add_argument("--tiny", action="store_true", help="a rehearsal that needs no GPU")
    args, flags = parser.parse_known_args()
    if args.jobs < 2:
        parser.error("--jobs must be 2 or more: the first is the cold start")
    size = ["--size=32x32", "--frames=5"] if args.tiny else ["--size=1280x704", "--frames=121"]

    with tempfile.TemporaryDirectory() as scratch:
        model = args.model or Path(scratch, "model")
        if not model.exists():
            write_model(model, args.tiny)
        jobs = render(args.program, model, Path(scratch), args.jobs, [*size, "--steps=4", *flags])
    print_table(jobs)
    worst = max(job.overhead for job in jobs[1:])
    print(f"\nWith resident weights: at most {100 * worst:.1f} % more; the bar is {100 * BAR:g} %.")
    sys.exit(worst > BAR)


if __name__ == "__main__":
    main()
