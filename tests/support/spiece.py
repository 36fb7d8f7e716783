"""SentencePiece models, in each of the files that carry one."""

import gguf
import numpy as np
from safetensors.numpy import save_file
from sentencepiece import sentencepiece_model_pb2 as schema

Piece = schema.ModelProto.SentencePiece


def read_model(path):
    with open(path, "rb") as file:
        return schema.ModelProto.FromString(file.read())


def make_model(scores, symbols=(), byte_fallback=False):
    """Laid out as UMT5's is: its four special ids, the bytes, the pieces, then the sentinels."""
    model = schema.ModelProto()
    for text in ("<pad>", "</s>", "<s>"):
        model.pieces.add(piece=text, type=Piece.CONTROL)
    model.pieces.add(piece="<unk>", type=Piece.UNKNOWN)
    for byte in range(256 if byte_fallback else 0):
        model.pieces.add(piece=f"<0x{byte:02X}>", type=Piece.BYTE)
    for text, score in scores.items():
        model.pieces.add(piece=text, score=score)
    for text in symbols:
        model.pieces.add(piece=text, type=Piece.USER_DEFINED)
    model.trainer_spec.byte_fallback = byte_fallback
    model.normalizer_spec.name = "identity"
    return model


def write_plain(model, path):
    path.write_bytes(model.SerializeToString())
    return path


def write_in_tensor(model, path):
    """As Comfy-Org's text encoders do."""
    data = np.frombuffer(model.SerializeToString(), np.uint8)
    save_file({"shared.weight": np.ones((2, 2), np.float32), "spiece_model": data}, path)
    return path


def add_to_gguf(model, writer, kind="t5"):
    """With the keys that llama.cpp's converter writes."""
    writer.add_tokenizer_model(kind)
    writer.add_token_list([piece.piece for piece in model.pieces])
    writer.add_token_scores([piece.score for piece in model.pieces])
    writer.add_token_types([piece.type for piece in model.pieces])
    writer.add_eos_token_id([piece.piece for piece in model.pieces].index("</s>"))
    writer.add_add_space_prefix(model.normalizer_spec.add_dummy_prefix)
    writer.add_remove_extra_whitespaces(model.normalizer_spec.remove_extra_whitespaces)
    if model.normalizer_spec.precompiled_charsmap:
        writer.add_precompiled_charsmap(model.normalizer_spec.precompiled_charsmap)


def write_in_gguf(model, path, kind="t5"):
    writer = gguf.GGUFWriter(path, "t5encoder")
    add_to_gguf(model, writer, kind)
    writer.add_tensor("token_embd.weight", np.ones((2, 4), np.float32))
    finish_gguf(writer)
    return path


def finish_gguf(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


WRITERS = [write_plain, write_in_tensor, write_in_gguf]
