"""The presets, against a mock of the repositories that they name."""

import re
from pathlib import Path

from support.program import ROOT


def publish(hub, location, data):
    owner, name, path = location.removeprefix("hf://").split("/", 2)
    hub.repositories.setdefault(f"{owner}/{name}", {})[path] = data


def files_of(reelfarm, name):
    return next(p["files"] for p in reelfarm.json("model", "pull") if p["name"] == name)


def test_the_manual_has_each_preset(reelfarm, hub):
    listed = [line.split()[0] for line in reelfarm.run("model", "pull").stdout.splitlines()]
    page = (ROOT / "docs" / "downloads.md").read_text()
    assert listed == re.findall(r"^\| `(wan.*?)`", page, re.MULTILINE)
    assert listed and not hub.seen


def test_a_missing_companion_shows_before_any_download(reelfarm, hub):
    files = files_of(reelfarm, "wan2.1-t2v-1.3b")
    for flag in "model", "text-encoder":
        publish(hub, files[flag], b"x")
    said = reelfarm.run("model", "pull", "wan2.1-t2v-1.3b", code=2).stderr
    assert f"{files['vae']}: the repository has no such file" in said
    assert not list(Path().iterdir())
