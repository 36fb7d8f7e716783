"""The tokenizer and the encoder against transformers on flan-t5-small, whose activations, like
UMT5's, are far beyond f16. Giving each block the first one's position bias makes it a UMT5."""

import shutil

import pytest
import torch
from engine_runner import EngineError, cosine
from random_wan import SMALL, make_wan
from safetensors.torch import save_file
from transformers import AutoTokenizer, T5EncoderModel

NAME = "google/flan-t5-small"
BIAS = "encoder.block.{}.layer.0.SelfAttention.relative_attention_bias.weight"
PROMPTS = [
    "A red fox trots through fresh snow at dawn, filmed on 35 mm; über-cinematic!",
    "Two cats in boxing gloves fight on a spotlit stage while the crowd roars. " * 9,
]


@pytest.fixture(scope="module")
def t5():
    return T5EncoderModel.from_pretrained(NAME, dtype=torch.float32).requires_grad_(False)


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(NAME)


def model_around(folder, t5, tokenizer, biased_blocks):
    make_wan(folder, SMALL | {"dit": SMALL["dit"] | {"text_dim": t5.config.d_model}})
    shutil.rmtree(folder / "text_encoder")
    t5.config.save_pretrained(folder / "text_encoder")
    tensors = {name: tensor.clone() for name, tensor in t5.state_dict().items()}
    for block in range(biased_blocks):
        tensors[BIAS.format(block)] = tensors[BIAS.format(0)].clone()
    save_file(tensors, folder / "text_encoder/model.safetensors")
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer/tokenizer.json"))
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory, t5, tokenizer):
    return model_around(tmp_path_factory.mktemp("flan"), t5, tokenizer, t5.config.num_layers)


@pytest.mark.parametrize("prompt", PROMPTS, ids=["short", "past the last bucket"])
def test_encoding(engine, model, t5, tokenizer, prompt):
    ids = tokenizer(prompt.strip(), return_tensors="pt").input_ids
    want = t5(ids, output_hidden_states=True)
    got = engine.encode(model, prompt)
    rows = zip(got[:-1], want.last_hidden_state[0], strict=True)
    worst = min(cosine(ours, theirs) for ours, theirs in rows)
    peak = max(float(state.abs().max()) for state in want.hidden_states)
    print(f"\n{engine.tier}: worst token's cosine {worst:.6f}, largest activation {peak:.0f}")
    assert worst >= (0.999 if engine.tier == "coop" else 0.9999)
    assert not got[-1].any()


def test_plain_t5_is_refused(plain, tmp_path, t5, tokenizer):
    folder = model_around(tmp_path / "model", t5, tokenizer, biased_blocks=1)
    with pytest.raises(EngineError, match="model.safetensors is T5.*needs UMT5"):
        plain.encode(folder, "a fox")
