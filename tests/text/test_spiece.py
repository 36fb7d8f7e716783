"""rf_tokenizer against the sentencepiece library, from each file that can carry its model."""

import re

import pytest
from huggingface_hub import hf_hub_download
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from support.spiece import WRITERS, Piece, make_model, read_model, write_in_gguf, write_plain
from text_samples import PROSE, WHITESPACE, assert_same, drive, random_characters, random_joins

pytestmark = pytest.mark.sanitize

CAPACITY = 512
FLAN = ("google/flan-t5-small", "spiece.model")
XLM = ("FacebookAI/xlm-roberta-base", "sentencepiece.bpe.model")  # a Unigram despite its name
FRAGMENTS = [*"aaabb   \t▁é狐😀ﬁ<>", "e\u0301", "\u3000", "´", "</s>", "<unk>", "<0x41>", "<x>"]


def check(build, model, path, texts):
    reference = SentencePieceProcessor(model_proto=model.SerializeToString())
    want = [[*ids[: CAPACITY - 1], reference.eos_id()] for ids in reference.encode(texts)]
    size, *lines = drive(build, texts, path, CAPACITY)
    assert_same(texts, [[int(word) for word in line.split()] for line in lines], want)
    assert int(size) == len(reference)


@pytest.mark.parametrize(
    ("source", "write"), [*((FLAN, write) for write in WRITERS), (XLM, write_plain)]
)
def test_real_vocabulary(build, tmp_path, source, write):
    model = read_model(hf_hub_download(*source))
    words = re.findall(r"\s*\S+", " ".join(PROSE))
    texts = PROSE + WHITESPACE + [text * 30 for text in PROSE] + random_characters(2000)
    texts += random_joins(words, 1000) + random_joins(["a", "aa", "0", "...", "!", " "], 1000)
    check(build, model, write(model, tmp_path / "file"), texts)


def small_model(**options):
    """Its scores often tie, or would but for rounding."""
    texts = ["▁", " ", "a", "b", "ab", "ba", "aa", "▁a", "▁▁", "a▁b", "a b", "é", "e", "fi", "狐a"]
    return make_model({text: -1.1 * (1 + len(text) % 3) for text in texts}, **options)


def check_small(build, tmp_path, model, write=write_plain):
    check(build, model, write(model, tmp_path / "file"), ["", *random_joins(FRAGMENTS, 1500)])


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("byte_fallback", [False, True])
def test_unknown_text(build, tmp_path, write, byte_fallback):
    check_small(build, tmp_path, small_model(byte_fallback=byte_fallback), write)


@pytest.mark.parametrize("prefix", [False, True])
@pytest.mark.parametrize("squeeze", [False, True])
@pytest.mark.parametrize(
    ("write", "escape"), [(write_plain, False), (write_plain, True), (write_in_gguf, True)]
)
def test_spaces_around_a_character_map(build, tmp_path, prefix, squeeze, write, escape):
    model = small_model(symbols=["ﬁ"])
    model.normalizer_spec.CopyFrom(read_model(hf_hub_download(*FLAN)).normalizer_spec)
    model.normalizer_spec.add_dummy_prefix = prefix
    model.normalizer_spec.remove_extra_whitespaces = squeeze
    model.normalizer_spec.escape_whitespaces = escape
    check_small(build, tmp_path, model, write)


@pytest.mark.parametrize("write", [write_plain, write_in_gguf])
def test_user_symbols_and_unused_pieces(build, tmp_path, write):
    model = small_model(symbols=["<x>", "▁<x>", "<x>a", "bb", "bbb", "<"])
    model.pieces.add(piece="aaa", score=-0.5, type=Piece.UNUSED)
    model.pieces.add(piece="😀", score=-1000, type=Piece.UNUSED)
    check_small(build, tmp_path, model, write)


def test_a_trained_model_with_another_end_piece(build, tmp_path):
    prefix = tmp_path / "spiece"
    SentencePieceTrainer.train(
        sentence_iterator=iter(PROSE),
        model_prefix=prefix,
        vocab_size=800,
        hard_vocab_limit=False,
        character_coverage=0.98,
        byte_fallback=True,
        eos_piece="[END]",
        user_defined_symbols=["<extra_id_0>"],
        minloglevel=2,
    )
    path = prefix.with_suffix(".model")
    check(build, read_model(path), path, [*PROSE, "a<extra_id_0>[END]", *random_characters(500)])
