"""The DiT, trained by flow matching on the VAE's latents."""

import math

import text
import torch
from diffusers import WanPipeline, WanTransformer3DModel
from diffusers.models.transformers.transformer_wan import WanAttention, WanAttnProcessor
from optimise import optimise
from support.motion import CAPTIONS
from torch import Tensor
from torch.nn import functional as F

BATCH = 128
SHIFT = 5.0
EMPTY_SHARE = 0.15  # of the captions are dropped, for guidance
WAN_TEXT_ROWS = 512
TEXT_ROWS = 16


class ShortTextAttention(WanAttnProcessor):
    """Attends to TEXT_ROWS rows as if to 512, by counting one row of padding many times."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.bias = torch.zeros(1, 1, 1, TEXT_ROWS, device=device)
        self.bias[..., -1] = math.log(WAN_TEXT_ROWS - TEXT_ROWS + 1)

    def __call__(self, attention: WanAttention, x: Tensor, rows: Tensor, *_: None) -> Tensor:
        return super().__call__(attention, x, rows, self.bias)


def new_dit() -> WanTransformer3DModel:
    dit = WanTransformer3DModel(
        num_attention_heads=1, num_layers=4, ffn_dim=384, text_dim=text.WIDTH
    )
    torch.nn.init.zeros_(dit.proj_out.weight)
    return dit


def shifted(u: Tensor, shift: Tensor | float) -> Tensor:
    return shift * u / (1 + (shift - 1) * u)


def prepare(pipeline: WanPipeline) -> Tensor:
    """Makes the DiT quick to train. Returns the text rows of each caption, then of ""."""
    with torch.no_grad():
        prompts, _ = pipeline.encode_prompt(
            [*CAPTIONS, ""], do_classifier_free_guidance=False, max_sequence_length=TEXT_ROWS
        )
    attention = ShortTextAttention(prompts.device)
    for block in pipeline.transformer.blocks:
        block.attn2.set_processor(attention)
        if prompts.is_cuda:
            block.compile(dynamic=False)
    return prompts


def train(pipeline: WanPipeline, latents: Tensor, seconds: float) -> None:
    """Trains the pipeline's DiT on latents [rounds, captions, C, T, H, W]."""
    dit, device = pipeline.transformer, latents.device
    prompts = prepare(pipeline)

    def loss() -> Tensor:
        captions = torch.randint(len(CAPTIONS), (BATCH,), device=device)
        clean = latents[torch.randint_like(captions, len(latents)), captions]
        noise = torch.randn_like(clean)
        u, chance = torch.rand(2, BATCH, device=device)
        sigma = shifted(u, SHIFT)
        noisy = clean.lerp(noise, sigma[:, None, None, None, None])
        rows = prompts[captions.masked_fill(chance < EMPTY_SHARE, len(CAPTIONS))]
        velocity = dit(noisy, (1000 * sigma).floor(), rows).sample
        return F.mse_loss(velocity.float(), noise - clean)

    optimise(dit, loss, seconds, peak=4e-3)
