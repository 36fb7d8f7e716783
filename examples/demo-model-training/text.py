"""The tokenizer and the text encoder, which is trained first and then frozen, as Wan's is."""

import string

import torch
from optimise import optimise
from support.motion import COLOURS, DIRECTIONS, SHAPES
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
from torch import Tensor
from torch.nn import functional as F
from transformers import PreTrainedTokenizerFast, UMT5Config, UMT5EncoderModel

WIDTH = 64
BATCH = 64
SPECIAL = ["<pad>", "</s>", "<s>", "<unk>"]
EOS, UNKNOWN = 1, 3
CHOICES = [list(COLOURS), list(SHAPES), list(DIRECTIONS)]
KEYWORDS = [f"▁{word}" for choice in CHOICES for word in choice]
LETTERS = "▁" + string.ascii_letters + string.digits + string.punctuation
PIECES = [
    *((piece, 0.0) for piece in SPECIAL),
    *((piece, -3.0) for piece in [*KEYWORDS, "▁a", "▁moving"]),
    *((piece, -6.0) for piece in LETTERS),
]


def new_tokenizer() -> PreTrainedTokenizerFast:
    tokenizer = Tokenizer(models.Unigram(PIECES, unk_id=UNKNOWN, byte_fallback=False))
    tokenizer.normalizer = normalizers.Sequence([normalizers.Replace(Regex(" {2,}"), " ")])
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.post_processor = processors.TemplateProcessing(
        single="$A </s>", pair="$A </s> $B </s>", special_tokens=[("</s>", EOS)]
    )
    roles = dict(zip(["pad_token", "eos_token", "bos_token", "unk_token"], SPECIAL, strict=True))
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, model_max_length=512, **roles)


def new_encoder() -> UMT5EncoderModel:
    config = UMT5Config(
        vocab_size=len(PIECES),
        d_model=WIDTH,
        d_kv=64,
        d_ff=128,
        num_layers=2,
        num_heads=2,
        dropout_rate=0.0,
        feed_forward_proj="gated-gelu",
    )
    encoder = UMT5EncoderModel(config)
    encoder.encoder.embed_tokens = encoder.shared  # some releases of transformers leave them apart
    return encoder


def random_prompts(length: int) -> Tensor:
    """Token ids [BATCH, length + 1]: at most one keyword of each choice, among other pieces."""
    first = len(SPECIAL)
    ids = torch.randint(first + len(KEYWORDS), len(PIECES), (BATCH, length))
    for column, choice in enumerate(CHOICES[:length]):
        keyword = first + torch.randint(len(choice), (BATCH,))
        ids[:, column] = torch.where(torch.rand(BATCH) < 0.85, keyword, ids[:, column])
        first += len(choice)
    return F.pad(ids.gather(1, torch.rand(BATCH, length).argsort()), (0, 1), value=EOS)


def train(encoder: UMT5EncoderModel, seconds: float) -> None:
    """Teaches every output row to say which keywords the prompt holds. Runs on the CPU."""
    codes = torch.zeros(len(PIECES), WIDTH)
    meaningful = [EOS, *range(len(SPECIAL), len(SPECIAL) + len(KEYWORDS))]
    codes[meaningful] = torch.nn.init.orthogonal_(codes[meaningful], gain=WIDTH**0.5 / 2)

    def loss() -> Tensor:
        ids = random_prompts(int(torch.randint(16, ())))
        rows = encoder(ids).last_hidden_state
        return (rows - codes[ids].sum(dim=1, keepdim=True)).square().mean()

    optimise(encoder, loss, seconds, peak=5e-3)
