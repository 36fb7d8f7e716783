"""Texts for the prompt tests, and the way to hand them to the C code."""

import random
import subprocess
from collections.abc import Sequence
from pathlib import Path

WAN_NEGATIVE = (
    "色调艳丽，过曝，静态，细节模糊不清，字幕，风格，作品，画作，画面，静止，整体发灰，最差质量，"
    "低质量，JPEG压缩残留，丑陋的，残缺的，多余的手指，画得不好的手部，画得不好的脸部，畸形的，"
    "毁容的，形态畸形的肢体，手指融合，静止不动的画面，杂乱的背景，三条腿，背景人很多，倒着走"
)

PROSE = [
    WAN_NEGATIVE,
    "A red fox trotting through snow, 35mm, f/1.8 — it’s “cinematic”…",
    "Un élève déjà âgé boit un café à Noël, près du cœur de la forêt.",
    "« L’ÉTÉ\xa0» : un café\xa0! Il a été…",
    "Ein großer Bär läuft über die Straße: „Fuß“, »süß«, ÄÖÜ",
    "¿Dónde está el niño? ¡Mañana, en ESPAÑA!",
    "A MAÇÃ e a IRMÃ estão em São Paulo, não é?",
    "Příliš žluťoučký kůň úpěl ďábelské ódy, ÚŽASNÝ",
    "Zażółć gęślą jaźń nad Wisłą",
    "Yağmurlu İstanbul'da ışıklı bir akşam",
    "Þórður sá æðarfugl í Ísafirði; blåbær på øya",
    "VERÐ… IRMÃ… HOTĂRÎ…",
    "Một con mèo đang ngủ dưới ánh nắng",
    "Рыжая лиса бежит по снегу, съёмка с дрона",
    "Μια κόκκινη αλεπού τρέχει στο χιόνι",
    "ثعلب أحمر يركض في الثلج ١٢٣",
    "שועל אדום רץ בשלג",
    "बर्फ़ में दौड़ती लाल लोमड़ी, क्षितिज",
    "สุนัขจิ้งจอกแดงวิ่งในหิมะ น้ำ",
    "雪の中を走る赤いキツネ。ｶﾞﾗｽ、ＡＢＣ１２３！",
    "눈 속을 달리는 붉은 여우",
    "a family 👨‍👩‍👧‍👦 waves 👋🏽 a flag 🇯🇵 ❤️ 1️⃣",
    "1920×1080, 2×½ cups, 25 °C ±1, €5, £3, ©2024 NESTLÉ®, x² ≤ ∞",
    "the “CAFÉ” sign, JOSÉ’s ﬁnal ﬂight",
]

WHITESPACE = [
    "",
    " ",
    "  two  spaces   and more  ",
    "tab\tline\nreturn\r\nfeed\x0c\x0bend",
    "\xa0no-break\u2003em\u3000wide\u2028line\u2029paragraph\u200bzero\u202f",
    "▁marker ▁▁ inside▁",
    "aaaaaaa ....... !!!!! 0000000",
]

# Latin, combining marks, Greek to Thai, jamo, punctuation, kana, Han, Hangul, forms and emoji.
# U+0080 to U+017F are left out: in a jumble of those, ftfy finds mojibake by its own guesswork.
BLOCKS = [
    (0x01, 0x7F),
    (0x180, 0x24F),
    (0x300, 0x36F),
    (0x370, 0x6FF),
    (0x900, 0x97F),
    (0xE00, 0xE7F),
    (0x1100, 0x11FF),
    (0x2000, 0x218F),
    (0x3000, 0x30FF),
    (0x4E00, 0x9FFF),
    (0xAC00, 0xD7A3),
    (0xFB00, 0xFB4F),
    (0xFF00, 0xFFFF),
    (0x1F300, 0x1F64F),
]


def random_characters(count: int) -> list[str]:
    rng = random.Random(1)

    def word() -> str:
        block = rng.choice(BLOCKS)
        return "".join(chr(rng.randint(*block)) for _ in range(rng.randint(1, 4)))

    return [rng.choice(["", " "]).join(word() for _ in range(8)) for _ in range(count)]


def random_joins(fragments: Sequence[str], count: int) -> list[str]:
    rng = random.Random(2)
    return ["".join(rng.choices(fragments, k=rng.randint(1, 10))) for _ in range(count)]


def drive(build: Path, texts: Sequence[str], *arguments: object) -> list[str]:
    """The lines that tests/drivers/text_driver.c prints for these texts."""
    output = subprocess.run(
        [build / "tests" / "text_driver", *map(str, arguments)],
        input="".join(text + "\0" for text in texts).encode(),
        stdout=subprocess.PIPE,
        check=True,
    ).stdout
    return output.decode().split("\n")[:-1]


def assert_same(texts: Sequence[str], got: Sequence[object], want: Sequence[object]) -> None:
    wrong = [row for row in zip(texts, got, want, strict=True) if row[1] != row[2]]
    assert not wrong, f"{len(wrong)} of {len(texts)} differ; (text, got, want): {wrong[:5]!a}"
