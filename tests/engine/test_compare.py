"""bench/compare.py at its smallest: the benchmark's weights, made again for diffusers."""

import importlib

import pytest


@pytest.fixture
def compare(repo, build, monkeypatch):
    monkeypatch.syspath_prepend(repo / "bench")
    words = ["--program", str(build / "reelfarm-bench"), "--torch-device=cpu", "--runs=1"]
    main = importlib.import_module("compare").main
    return lambda *more: main([*words, "--no-compile", *more, "--rows", "tiny", "vae-tiny"])


def test_the_outputs_agree(compare, capsys):
    assert compare() == 0
    tables = capsys.readouterr().out
    assert "| cosine " in tables and " dB |" in tables and "too low" not in tables


def test_another_input_is_noticed(compare, capsys, monkeypatch):
    monkeypatch.setattr("peer.LATENT_SEED", 3)
    assert compare("--size", "16", "16", "1") == 1
    assert capsys.readouterr().out.count("too low") == 2
