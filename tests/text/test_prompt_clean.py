"""rf_prompt_clean against the prompt_clean of diffusers' WanPipeline, with ftfy."""

import unicodedata
from html.entities import html5

import ftfy.bad_codecs  # noqa: F401  (without ftfy, diffusers silently skips it)
import pytest
from diffusers.pipelines.wan.pipeline_wan import prompt_clean
from text_samples import (
    PROSE,
    WAN_NEGATIVE,
    WHITESPACE,
    assert_same,
    drive,
    random_characters,
    random_joins,
)

pytestmark = pytest.mark.sanitize


def check(build, texts):
    assert_same(texts, drive(build, texts), [prompt_clean(text) for text in texts])


def misread(text, encoding="sloppy-windows-1252"):
    return text.encode().decode(encoding)


def test_prose_and_whitespace(build):
    decomposed = [unicodedata.normalize("NFD", text) for text in PROSE]
    check(build, PROSE + [text.upper() for text in PROSE] + decomposed + WHITESPACE)


def test_wan_negative_prompt_gets_plain_commas(build):
    assert drive(build, [WAN_NEGATIVE]) == [WAN_NEGATIVE.replace("，", ",")]


def test_every_character(build):
    assigned = [
        chr(c) for c in range(1, 0x20000) if unicodedata.category(chr(c)) not in ("Cn", "Cs", "Co")
    ]
    check(build, ["1".join(assigned[at : at + 16]) for at in range(0, len(assigned), 16)])


def test_random_characters(build):
    check(build, random_characters(5000))


def test_hangul_composition(build):
    check(build, [start + chr(jamo) for start in "ᄀ가각" for jamo in range(0x1100, 0x1200)])


def test_every_named_reference(build):
    forms = ["a&{}b", "<&{}b", "<&amp;amp;{}b", "&amp;amp;amp;{}b"]
    names = [*html5, *(name.upper() for name in html5)]
    check(build, [form.format(name) for name in names for form in forms])


def test_numbered_references(build):
    numbers = [*range(300), 0xD800, 0xFDD0, 0xFFFE, 0x1F600, 0x10FFFF, 0x110000, 2**32 + 65, 10**30]
    forms = ["a&#{};z", "a&#{}z", "<&#x{:x};z", "a&#X{:X};z", "a&#{:024};z", "a&#{:025};z"]
    check(build, [form.format(number) for number in numbers for form in forms])


def test_random_escapes(build):
    html = ["&", "&amp;", "amp", "lt", ";", "#", "x", "59", "41", "not", "rsquo;", "<", "＆", "；"]
    terminal = ["\x1b", "\x1b[", "[", "1;31", "m", "\x07", "\ufeff", "\u0301", "\n", "\r", " "]
    check(build, random_joins(html + terminal, 20000))


@pytest.mark.parametrize("encoding", ["latin-1", "sloppy-windows-1252"])
def test_mojibake(build, encoding):
    once = [misread(text, encoding) for text in PROSE]
    check(build, once + [misread(text, encoding) for text in once])


def test_mojibake_among_sound_text(build):
    words = ["café", "it’s", "“quoted”", "naïve", "über", "señor", "—", "…", "😀", "привет", "€5"]
    check(build, [f"狐 é {misread(word)} end" for word in words])


def test_mojibake_that_lost_its_no_break_space(build):
    check(build, ["voilÃ  le cafÃ©", "Ã la carte", "il est Ã Paris", "deuxÂ mots"])


@pytest.mark.parametrize(
    "text",
    [misread("лиса", "windows-1251"), misread("café", "macroman"), "saidâ€\ufffd"],
    ids=["windows-1251", "macroman", "lost byte"],
)
def test_documented_differences_are_left_as_written(build, text):
    assert drive(build, [text]) == [text] != [prompt_clean(text)]
