"""Image files decode to what Pillow shows of them, or are refused with the cause."""

import io
import struct
import subprocess
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

pytestmark = pytest.mark.sanitize

WIDTH, HEIGHT = 75, 50
ORIENTATION = 0x112


def scene():
    """Smooth, from black to white, and unlike each of its mirror images."""
    y, x = np.mgrid[0 : 1 : HEIGHT * 1j, 0 : 1 : WIDTH * 1j]
    return Image.fromarray((255 * np.dstack([x, y, x * y, 1 - x * x])).round().astype(np.uint8))


def opaque():
    return scene().convert("RGB")


def inks():
    image = scene()
    red, green, blue, alpha = image.split()
    return Image.merge("CMYK", (red, green, blue, alpha.point(lambda value: value // 2)))


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def png(width, height, depth, colour_type, rows):
    def chunk(name, body):
        checksum = zlib.crc32(name + body)
        return struct.pack(">I", len(body)) + name + body + struct.pack(">I", checksum)

    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
    )


def deep_png(mode, colour_type):
    samples = (np.asarray(scene().convert(mode)).astype(np.uint16) * 257).astype(">u2")
    return png(WIDTH, HEIGHT, 16, colour_type, [row.tobytes() for row in samples])


def ycck():
    """Pillow reads YCCK but writes none: these are its planes, relabelled once they are saved."""
    *colours, black = inks().split()
    planes = map(ImageOps.invert, Image.merge("RGB", colours).convert("YCbCr").split())
    data = bytearray(saved(Image.merge("CMYK", (*planes, black)), "JPEG", quality=95))
    data[data.index(b"Adobe") + 11] = 2
    frame, scan = data.index(b"C\x11\0M"), data.index(b"C\0M\0Y")
    data[frame : frame + 12 : 3] = data[scan : scan + 8 : 2] = b"\1\2\3\4"
    return bytes(data)


def shown(data):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    if image.mode == "I;16":
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    white = Image.new("RGBA", image.size, "white")
    return np.asarray(Image.alpha_composite(white, image.convert("RGBA")).convert("RGB"), int)


@pytest.fixture
def decode(build, tmp_path):
    def run(data, code=0):
        path = tmp_path / "misnamed.gif"
        path.write_bytes(data)
        done = subprocess.run(
            [build / "tests/image_driver", path], capture_output=True, check=False
        )
        assert done.returncode == code, done.stderr
        return (
            done.stderr.decode() if code else np.asarray(Image.open(io.BytesIO(done.stdout)), int)
        )

    return run


# Each with the largest error of a sample: decoders round, and spread chroma, in their own ways.
KINDS = {
    "png": (lambda: saved(opaque(), "PNG"), 0),
    "png of one pixel": (lambda: saved(Image.new("RGB", (1, 1), "teal"), "PNG"), 0),
    "png alpha": (lambda: saved(scene(), "PNG"), 1),
    "png palette": (lambda: saved(opaque().quantize(16), "PNG"), 0),
    "png palette alpha": (lambda: saved(scene().quantize(200), "PNG"), 1),
    "png colour key": (lambda: saved(opaque(), "PNG", transparency=(0, 0, 0)), 0),
    "png grey": (lambda: saved(opaque().convert("L"), "PNG"), 0),
    "png grey alpha": (lambda: saved(scene().convert("LA"), "PNG"), 1),
    "png 1-bit": (lambda: saved(opaque().convert("1"), "PNG"), 0),
    "png 16-bit grey": (lambda: deep_png("L", 0), 1),
    "png 16-bit grey alpha": (lambda: deep_png("LA", 4), 2),
    "png 16-bit": (lambda: deep_png("RGB", 2), 2),
    "png 16-bit alpha": (lambda: deep_png("RGBA", 6), 2),
    "jpeg 444": (lambda: saved(opaque(), "JPEG", quality=95, subsampling=0), 3),
    "jpeg 422": (lambda: saved(opaque(), "JPEG", quality=95, subsampling=1), 6),
    "jpeg 420": (lambda: saved(opaque(), "JPEG", quality=95), 6),
    "jpeg progressive": (lambda: saved(opaque(), "JPEG", quality=95, progressive=True), 6),
    "jpeg restarts": (lambda: saved(opaque(), "JPEG", quality=95, restart_marker_rows=1), 6),
    "jpeg rgb": (lambda: saved(opaque(), "JPEG", quality=95, keep_rgb=True), 1),
    "jpeg grey": (lambda: saved(opaque().convert("L"), "JPEG"), 1),
    "jpeg cmyk": (lambda: saved(inks(), "JPEG", quality=95), 3),
    "jpeg cmyk 420": (lambda: saved(inks(), "JPEG", quality=95, subsampling=2), 8),
    "jpeg cmyk unmarked": (lambda: saved(inks(), "JPEG").replace(b"Adobe", b"Other"), 3),
    "jpeg ycck": (ycck, 5),
    "jpeg with a video": (lambda: saved(opaque(), "JPEG") + b"\0\0\0\x18ftypmp42\xff\xd8\xff", 6),
    "jpeg pair": (lambda: saved(opaque(), "MPO", save_all=True, append_images=[inks()]), 6),
    "webp": (lambda: saved(opaque(), "WEBP", quality=95), 6),
    "webp alpha": (lambda: saved(scene(), "WEBP", quality=95), 6),
    "webp lossless": (lambda: saved(opaque(), "WEBP", lossless=True), 0),
    "webp lossless alpha": (lambda: saved(scene(), "WEBP", lossless=True), 1),
}


@pytest.mark.parametrize("kind", KINDS)
def test_pixels_match_pillow(decode, kind):
    make, tolerance = KINDS[kind]
    got, want = decode(make()), shown(make())
    assert got.shape == want.shape
    assert np.abs(got - want).max() <= tolerance


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP"])
def test_every_orientation(decode, kind):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif.endian = "<>"[orientation % 2]
        exif[0x10F] = "a camera"
        exif[ORIENTATION] = orientation
        data = saved(opaque(), kind, exif=exif, quality=95)
        got, want = decode(data), shown(data)
        assert got.shape[:2] == ((HEIGHT, WIDTH) if orientation < 5 else (WIDTH, HEIGHT))
        assert np.abs(got - want).max() <= 6, orientation


def test_nonsense_in_exif_turns_nothing(decode):
    data = saved(opaque(), "JPEG", exif=b"Exif\0\0II*\0\xf0\xff\xff\xff")
    assert np.array_equal(decode(data), decode(saved(opaque(), "JPEG")))


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WebP"])
def test_truncated_files_are_refused(decode, kind):
    data = saved(opaque(), kind)
    for size in (14, len(data) // 2, len(data) - 1):
        assert f"this {kind} file is truncated" in decode(data[:size], code=2)


def with_a_hole(data):
    return data[: len(data) // 2] + bytes(16) + data[len(data) // 2 + 16 :]


def without_its_middle(data):
    return data[: len(data) * 3 // 4] + data[-2:]


REFUSALS = {
    "animated WebP": lambda: saved(opaque(), "WEBP", save_all=True, append_images=[scene()]),
    "a GIF image, and must be PNG, JPEG or WebP": lambda: saved(opaque(), "GIF"),
    "a BMP image": lambda: saved(opaque(), "BMP"),
    "a TIFF": lambda: saved(opaque(), "TIFF"),
    "a HEIC image": lambda: b"\0\0\0\x18ftypheic\0\0\0\0mif1heic",
    "a web page": lambda: b"<!DOCTYPE html><title>Not found</title>",
    "an unknown format": lambda: b"ffconcat version 1.0\nfile other.png\n",
    "it is empty": lambda: b"",
    "PNG file is damaged": lambda: with_a_hole(saved(opaque(), "PNG")),
    "JPEG file is damaged": lambda: without_its_middle(saved(opaque(), "JPEG", quality=95)),
    "20000x20000, and the limit is 70 megapixels": lambda: png(20000, 20000, 1, 0, [bytes(2500)]),
    "65000x65000, and the limit": lambda: saved(opaque(), "JPEG").replace(
        struct.pack(">HH", HEIGHT, WIDTH), struct.pack(">HH", 65000, 65000)
    ),
    "16000x16000, and the limit": lambda: saved(opaque(), "WEBP").replace(
        struct.pack("<HH", WIDTH, HEIGHT), struct.pack("<HH", 16000, 16000)
    ),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusals_name_the_cause(decode, cause):
    assert cause in decode(REFUSALS[cause](), code=2)
