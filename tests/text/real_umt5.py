"""UMT5's real tokenizer against ids that others have published for it. It runs only on request:

    REELFARM_UMT5_TOKENIZER=FILE pytest tests/text/real_umt5.py

FILE is any form of it that reelfarm opens. The ids come from the WorldCast project's fixed prompt,
a public Go test of a UMT5 GGUF, and transformers' pull request 22626 and test of UMT5."""

import csv
import os
from pathlib import Path

from text_samples import assert_same, drive


def test_published_ids(build):
    with open(Path(__file__).with_name("umt5_vectors.tsv")) as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    texts = [row["text"] for row in rows]
    _, *got = drive(build, texts, os.environ["REELFARM_UMT5_TOKENIZER"], 512)
    assert_same(texts, got, [row["ids"] for row in rows])
