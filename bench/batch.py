"""Times `submit --dry-run` on large batches: `python bench/batch.py`, with a farm's variables set
and the demo model pushed as `demo`."""

import csv
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[1] / "build" / "reelfarm"
PROMPT = "a red fox trots through deep snow, low sun, long lens, film grain, " * 3


def write(path: Path, count: int) -> None:
    rows = ({"prompt": f"{PROMPT}take {i}", "seed": i, "cfg": 2.5} for i in range(count))
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            writer = csv.DictWriter(file, ["prompt", "seed", "cfg"])
            writer.writeheader()
            writer.writerows(rows)
        else:
            file.writelines(json.dumps(row) + "\n" for row in rows)


def measure(path: Path) -> str:
    start = time.monotonic()
    command = [str(PROGRAM), "submit", str(path), "--model=demo", "--dry-run"]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit("submit failed")
    return (
        f"{time.monotonic() - start:6.1f} s, {usage.ru_utime + usage.ru_stime:5.1f} s of CPU, "
        f"{usage.ru_maxrss / 1024:4.0f} MiB for a file of {path.stat().st_size / 2**20:.1f}"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for count in (1, 10_000, 100_000):
            for name in ("batch.csv", "batch.jsonl"):
                write(Path(folder, name), count)
                print(f"{count:7} rows, {name:12} {measure(Path(folder, name))}", flush=True)


if __name__ == "__main__":
    main()
