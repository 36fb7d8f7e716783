"""Both kinds of VAE against diffusers in f32, on seeded random weights. -s shows the figures."""

import copy
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from engine_runner import TIERS, Engine, EngineError, cosine, psnr
from random_vae import WAN_2_2, VaeDriver, make_vae, random_picture
from safetensors.torch import load_file, save_file

DECODE_DECIBELS = 50
ENCODE_COSINE = 0.9999
WEIGHTS = "diffusion_pytorch_model.safetensors"

# No width is a whole number of tiles. The 2.1 decoder has the widths of the other tests' models.
CONFIGS = {
    "2.1": {"base_dim": 10, "num_res_blocks": 2},
    "2.2": WAN_2_2 | {"base_dim": 5, "decoder_base_dim": 10, "num_res_blocks": 1},
}


@pytest.fixture(scope="module")
def vaes(tmp_path_factory):
    return {kind: make_vae(tmp_path_factory.mktemp("vae"), CONFIGS[kind]) for kind in CONFIGS}


@pytest.fixture(params=CONFIGS)
def vae(request, vaes):
    return vaes[request.param]


@pytest.fixture
def engine(build, tmp_path):
    """The first tier alone: each costs many shaders, and kernel_check covers the ops on all."""
    return Engine(build, tmp_path, TIERS[0])


def copy_of(vae, tmp_path):
    return replace(vae, folder=shutil.copytree(vae.folder, tmp_path / "copy"))


def with_taps_mirrored(vae, name):
    """Flips each resampling convolution of the encoder or the decoder from left to right."""
    network = copy.deepcopy(vae.network)
    for key, tensor in network.get_submodule(name).named_parameters():
        if key.endswith("resample.1.weight"):
            tensor.data = tensor.flip(-1)
    return replace(vae, network=network)


def test_decode(engine, vae):
    driver, latent = VaeDriver(engine), vae.noise(3, 3, 5)
    got, want = driver.decode(vae, latent), vae.decode(latent)
    wrong = psnr(got, with_taps_mirrored(vae, "decoder").decode(latent))
    print(f"\n{engine.tier}: {vae.kind} decode {psnr(got, want):.1f} dB, mirrored taps {wrong:.1f}")
    assert ((want == 0) | (want == 255)).mean() < 0.1
    assert min(map(psnr, got, want)) >= DECODE_DECIBELS
    assert wrong < DECODE_DECIBELS
    assert driver.peak_bytes == driver.planned_bytes


def test_bands_leave_no_seams(plain, vae):
    driver, latent = VaeDriver(plain), vae.noise(3, 3, 2)
    want = driver.decode(vae, latent)
    for bands in (2, 8):
        assert np.array_equal(driver.decode(vae, latent, bands), want)
        assert driver.peak_bytes == driver.planned_bytes


@pytest.mark.parametrize(("damaged", "frame"), [(1, 2), (2, 6)])
def test_the_first_frame_that_is_not_finite_is_named(plain, vaes, damaged, frame):
    """Frames are delivered during the next run, but for the last ones."""
    latent = vaes["2.2"].noise(3, 1, 2)
    latent[:, damaged] = torch.nan
    with pytest.raises(EngineError, match=f"^exit 1: frame {frame} is not finite"):
        VaeDriver(plain).decode(vaes["2.2"], latent)


def test_encode(engine, vae):
    driver, picture = VaeDriver(engine), random_picture(5 * vae.stride, 3 * vae.stride)
    got, want = driver.encode(vae, picture, 9), vae.encode(picture, 9)
    wrong_taps = cosine(got, with_taps_mirrored(vae, "encoder").encode(picture, 9))
    wrong_grey = cosine(got, vae.encode(picture, 9, rest=-1.0))
    print(
        f"\n{engine.tier}: {vae.kind} encode cosine {cosine(got, want):.7f}, "
        f"mirrored taps {wrong_taps:.5f}, black frames {wrong_grey:.5f}"
    )
    assert min(map(cosine, got.unbind(1), want.unbind(1))) >= ENCODE_COSINE
    assert 0.99 < got.norm() / want.norm() < 1.01
    assert max(wrong_taps, wrong_grey) < ENCODE_COSINE
    assert driver.peak_bytes == driver.planned_bytes


@pytest.mark.sanitize
def test_the_smallest_picture_alone(plain, vae):
    driver, picture = VaeDriver(plain), random_picture(vae.stride, vae.stride)
    latent = driver.encode(vae, picture, 1)
    assert cosine(latent, vae.encode(picture, 1)) >= ENCODE_COSINE
    assert psnr(driver.decode(vae, latent), vae.decode(latent)) >= DECODE_DECIBELS


def test_without_a_config_wan_2_1_has_its_published_statistics(plain, vaes, tmp_path):
    """diffusers has them as its defaults."""
    driver, vae = VaeDriver(plain), copy_of(vaes["2.1"], tmp_path)
    picture = random_picture(vae.stride, vae.stride)
    want = driver.encode(vae, picture, 1)
    (vae.folder / "config.json").unlink()
    assert torch.equal(driver.encode(vae, picture, 1), want)


def test_without_a_config_wan_2_2_has_its_published_statistics(plain, vaes, tmp_path):
    """Finds them again as the slope and intercept of each channel."""
    driver, vae = VaeDriver(plain), copy_of(vaes["2.2"], tmp_path)
    picture = random_picture(5 * vae.stride, 3 * vae.stride)
    mean, std = vae.statistics()
    z = (driver.encode(vae, picture, 1) * std + mean).flatten(1)
    (vae.folder / "config.json").write_text('{"model_type": "ti2v"}')  # as in the official folder
    normalized = driver.encode(vae, picture, 1).flatten(1)
    lines = np.array([np.polyfit(x, y, 1) for x, y in zip(normalized, z, strict=True)])
    assert lines[0] == pytest.approx([0.4765, -0.2289], abs=1e-4)
    assert lines[-1] == pytest.approx([0.7744, -0.0667], abs=1e-4)


@pytest.mark.sanitize
def test_a_vae_without_an_encoder_still_decodes(plain, vae, tmp_path):
    driver, bare = VaeDriver(plain), copy_of(vae, tmp_path)
    tensors = load_file(vae.folder / WEIGHTS)
    kept = {name: x for name, x in tensors.items() if name.startswith(("decoder", "post_quant"))}
    save_file(kept, bare.folder / WEIGHTS)
    latent = vae.noise(1, 1, 2)
    assert psnr(driver.decode(bare, latent), vae.decode(latent)) >= DECODE_DECIBELS
    with pytest.raises(EngineError, match="^exit 1: the VAE has no encoder"):
        driver.encode(bare, random_picture(16, 16), 1)


@pytest.mark.parametrize(("width", "frames"), [(24, 1), (16, 4)])
def test_a_size_off_the_stride_is_refused(plain, vaes, width, frames):
    with pytest.raises(EngineError, match="^exit 1: cannot encode .* multiples of 16"):
        VaeDriver(plain).encode(vaes["2.2"], random_picture(width, 16), frames)


def test_widths_that_the_shortcuts_cannot_join_are_refused(plain, tmp_path):
    vae = make_vae(tmp_path / "vae", CONFIGS["2.2"] | {"dim_mult": [1, 2, 2, 1]})
    with pytest.raises(EngineError, match="^exit 1: .*shortcuts cannot join"):
        VaeDriver(plain).decode(vae, vae.noise(1, 1, 1))
