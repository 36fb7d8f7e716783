"""rf_tokenizer against the tokenizers library, on real vocabularies and on each option."""

import re

import pytest
from huggingface_hub import hf_hub_download
from text_samples import PROSE, WHITESPACE, assert_same, drive, random_characters, random_joins
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers

pytestmark = pytest.mark.sanitize

CAPACITY = 512
SPECIAL = ["</s>", "<s>", "<unk>", "<pad>", "<mask>", "<extra_id_1>", "<extra_id_10>", "<extra_id_"]


def encode(build, path, texts):
    size, *lines = drive(build, texts, path, CAPACITY)
    return int(size), [[int(word) for word in line.split()] for line in lines]


def check(build, path, texts):
    reference = Tokenizer.from_file(str(path))
    end = reference.token_to_id("</s>")
    want = [
        [*reference.encode(text, add_special_tokens=False).ids[: CAPACITY - 1], end]
        for text in texts
    ]
    size, got = encode(build, path, texts)
    assert_same(texts, got, want)
    assert size == max(reference.get_vocab().values()) + 1


@pytest.mark.parametrize("model", ["google/flan-t5-small", "FacebookAI/xlm-roberta-base"])
def test_real_vocabulary(build, model):
    words = re.findall(r"\s*\S+", " ".join(PROSE))
    texts = PROSE + WHITESPACE + [text * 300 for text in PROSE] + random_characters(5000)
    texts += random_joins(words, 2000) + random_joins(
        [*SPECIAL, " ", "  ", "fox", "\n", "狐"], 2000
    )
    check(build, hf_hub_download(model, "tokenizer.json"), texts)


def test_character_map_with_a_prefix_on_the_first_word_only(build, tmp_path):
    tokenizer = Tokenizer.from_file(hf_hub_download("google/flan-t5-small", "tokenizer.json"))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    check(build, tmp_path / "tokenizer.json", PROSE + WHITESPACE + random_characters(2000))


def test_truncation_keeps_the_end_id(build):
    path = hf_hub_download("google/flan-t5-small", "tokenizer.json")
    reference = Tokenizer.from_file(path)
    reference.enable_truncation(CAPACITY)
    texts = [" ".join(["red"] * count) for count in (510, 511, 512, 5000)]
    _, got = encode(build, path, texts)
    assert got == [reference.encode(text).ids for text in texts]
    assert [len(ids) for ids in got] == [511, 512, 512, 512]


def small_tokenizer(byte_fallback=False):
    """Laid out as UMT5's is. Its scores often tie, and some bytes have no piece."""
    pieces = [(text, 0.0) for text in ("<pad>", "</s>", "<s>", "<unk>")]
    pieces += [(f"<0x{byte:02X}>", 0.0) for byte in range(0xF0)]
    texts = ["▁", "a", "b", "ab", "ba", "aa", "▁a", "▁▁", "a▁b", "a b", "é", "e", "fi", "狐a", "_a"]
    pieces += [(text, -1.0 - len(text) % 3) for text in texts]
    tokenizer = Tokenizer(models.Unigram(pieces, unk_id=3, byte_fallback=byte_fallback))
    tokenizer.normalizer = normalizers.Replace(Regex(" {2,}"), " ")
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.add_special_tokens(["</s>", "<x>", "<x>a"])
    return tokenizer


def check_small(build, tmp_path, tokenizer):
    fragments = [*"aaabb   \t▁_é狐😀ﬁ", "e\u0301", "</s>", "<unk>", "<x>", "<fi>", "<ﬁ>"]
    path = tmp_path / "tokenizer.json"
    tokenizer.save(str(path))
    check(build, path, random_joins(fragments, 1500))


def test_byte_fallback(build, tmp_path):
    check_small(build, tmp_path, small_tokenizer(byte_fallback=True))


@pytest.mark.parametrize("scheme", ["always", "first", "never"])
@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("words_first", [False, True])
def test_metaspace(build, tmp_path, scheme, split, words_first):
    tokenizer = small_tokenizer()
    steps = [pre_tokenizers.WhitespaceSplit()] if words_first else []
    steps.append(pre_tokenizers.Metaspace(prepend_scheme=scheme, split=split))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    check_small(build, tmp_path, tokenizer)


@pytest.mark.parametrize(
    "step", [None, pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace("_")], ids=str
)
def test_other_pre_tokenizers(build, tmp_path, step):
    tokenizer = small_tokenizer()
    tokenizer.pre_tokenizer = step
    check_small(build, tmp_path, tokenizer)


@pytest.mark.parametrize(
    "steps",
    [
        [],
        [normalizers.NFC()],
        [normalizers.NFD()],
        [normalizers.NFKC()],
        [normalizers.NFKD()],
        [normalizers.Strip()],
        [normalizers.Strip(left=False), normalizers.Replace(Regex(" {2,}"), "▁")],
        [normalizers.Replace("a", "bb")],
    ],
    ids=str,
)
@pytest.mark.parametrize("scheme", ["always", "first"])
def test_normalizers(build, tmp_path, steps, scheme):
    tokenizer = small_tokenizer()
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=scheme)
    tokenizer.normalizer = normalizers.Sequence(steps)
    check_small(build, tmp_path, tokenizer)


def test_replacing_a_longer_string(build, tmp_path):
    tokenizer = small_tokenizer()
    tokenizer.normalizer = normalizers.Replace("aa", "b")
    check_small(build, tmp_path, tokenizer)


@pytest.mark.parametrize("option", ["single_word", "lstrip", "rstrip"])
@pytest.mark.parametrize("normalized", [False, True])
def test_added_tokens(build, tmp_path, option, normalized):
    tokenizer = small_tokenizer()
    tokenizer.normalizer = normalizers.NFKC()
    options = {option: True, "normalized": normalized}
    tokenizer.add_tokens([AddedToken(text, **options) for text in ("<ﬁ>", "ab", "bb")])
    check_small(build, tmp_path, tokenizer)
