"""Which lane holds which element of a cooperative matrix. NVIDIA's is as an H100 shows it. The rest
are from Mesa's radv_nir_lower_cooperative_matrix.c and brw_nir_lower_cooperative_matrix.c."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Fragment:
    """The row and column of element `e` of `lane`, in GLSL. A right operand is transposed."""

    length: int
    row: str
    col: str

    def place(self, lane, e):
        return [
            eval(each.replace("/", "//"), {"lane": lane, "e": e}) for each in (self.row, self.col)
        ]


@dataclass(frozen=True)
class Layout:
    lanes: int
    shape: tuple[int, int, int]
    left: Fragment
    right: Fragment
    sums: Fragment


def nvidia():
    halves = Fragment(8, "lane / 4 + e / 4 * 8", "lane % 4 * 2 + e % 2 + e / 2 % 2 * 8")
    octets = Fragment(16, "lane / 4 + e / 8 * 8", "lane % 4 * 4 + e % 4 + e / 4 % 2 * 16")
    return Layout(32, (16, 16, 16), halves, halves, halves), Layout(
        32, (16, 16, 32), octets, octets, halves
    )


def rdna3(lanes):
    operand = Fragment(16, "lane % 16", "e")
    sums = Fragment(256 // lanes, f"lane / 16 + e * {lanes // 16}", "lane % 16")
    return (Layout(lanes, (16, 16, 16), operand, operand, sums),) * 2


def rdna4(lanes):
    operand = Fragment(256 // lanes, "lane % 16", "lane / 16 % 2 * 8 + lane / 32 * 4 + e")
    sums = replace(operand, row=operand.col, col=operand.row)
    return (Layout(lanes, (16, 16, 16), operand, operand, sums),) * 2


def intel(lanes, n):
    """The lanes take a matrix's words in turn. A word has neighbours along the depth."""

    def layout(per_word):
        word = f"(lane + e / {per_word} * {lanes})"
        within = f"{per_word} + e % {per_word}"
        left = Fragment(64 * per_word // lanes, f"{word} / 8", f"{word} % 8 * {within}")
        right = Fragment(8 * n * per_word // lanes, f"{word} % {n}", f"{word} / {n} * {within}")
        sums = Fragment(8 * n // lanes, f"(lane + e * {lanes}) / {n}", f"lane % {n}")
        return Layout(lanes, (8, n, 8 * per_word), left, right, sums)

    return layout(2), layout(4)


# By chip and subgroup size: the layouts of 16-bit products and of int8 ones.
LAYOUTS = {
    ("NVIDIA", 32): nvidia(),
    ("RDNA3", 32): rdna3(32),
    ("RDNA3", 64): rdna3(64),
    ("RDNA4", 32): rdna4(32),
    ("RDNA4", 64): rdna4(64),
    ("Xe-HPG", 32): intel(32, 8),
    ("Xe2", 16): intel(16, 16),
    ("Xe2", 32): intel(32, 16),
}
