"""Writes a BF16 GGUF file of a shape, with weights distributed as `ballast bench` makes them up."""

import math
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from shapes import CONTEXT, NORM_EPSILON, ROPE_BASE, VOCABULARY, Shape

WEIGHT_DEVIATION = 0.02
# A token's embedding must outweigh what the layers add, or all tokens go to the same experts.
EMBEDDING_DEVIATION = 2.0
POOL_SIZE = 1 << 23

GGUF_VERSION = 3
ALIGNMENT = 32
VALUE_UINT32, VALUE_FLOAT32, VALUE_STRING = 4, 6, 8
TENSOR_F32, TENSOR_BF16 = 0, 30

Value = int | float | str
Tensors = dict[str, tuple[int, ...]]  # the contiguous dimension comes first


def metadata(shape: Shape) -> dict[str, Value]:
    latent = shape.latent
    settings: dict[str, Value] = {
        "vocab_size": VOCABULARY,
        "context_length": CONTEXT,
        "block_count": shape.layers,
        "leading_dense_block_count": shape.dense_layers,
        "interleave_moe_layer_step": 1,
        "embedding_length": shape.width,
        "feed_forward_length": shape.dense_width,
        "expert_count": shape.experts,
        "expert_used_count": shape.experts_per_token,
        "expert_feed_forward_length": shape.expert_width,
        "expert_shared_count": shape.shared_experts,
        "expert_shared_feed_forward_length": shape.shared_experts * shape.expert_width,
        "expert_weights_scale": 1.0,
        "attention.head_count": shape.heads,
        "attention.head_count_kv": shape.key_heads,
        "attention.key_length": shape.head_width + (latent.rotated_width if latent else 0),
        "attention.value_length": shape.head_width,
        "attention.layer_norm_rms_epsilon": NORM_EPSILON,
        "rope.dimension_count": latent.rotated_width if latent else shape.head_width,
        "rope.freq_base": ROPE_BASE,
    }
    if latent:
        settings["attention.kv_lora_rank"] = latent.width
    return {
        "general.architecture": shape.gguf_architecture,
        "tokenizer.ggml.model": "no_vocab",
        **{f"{shape.gguf_architecture}.{key}": value for key, value in settings.items()},
    }


def attention_tensors(shape: Shape) -> Tensors:
    all_heads = shape.heads * shape.head_width
    tensors: Tensors = {"attn_norm": (shape.width,), "attn_output": (all_heads, shape.width)}
    if shape.head_norms:
        tensors |= {"attn_q_norm": (shape.head_width,), "attn_k_norm": (shape.head_width,)}
    if latent := shape.latent:
        return tensors | {
            "attn_q": (shape.width, all_heads + shape.heads * latent.rotated_width),
            "attn_kv_a_mqa": (shape.width, latent.width + latent.rotated_width),
            "attn_kv_a_norm": (latent.width,),
            "attn_kv_b": (latent.width, 2 * all_heads),
        }
    keys = (shape.width, shape.key_heads * shape.head_width)
    return tensors | {"attn_q": (shape.width, all_heads), "attn_k": keys, "attn_v": keys}


def feed_forward_tensors(shape: Shape, layer: int) -> Tensors:
    def gated(suffix: str, inner: int, *count: int) -> Tensors:
        up, down = (shape.width, inner, *count), (inner, shape.width, *count)
        return {f"ffn_gate{suffix}": up, f"ffn_up{suffix}": up, f"ffn_down{suffix}": down}

    tensors: Tensors = {"ffn_norm": (shape.width,)}
    if layer < shape.dense_layers:
        return tensors | gated("", shape.dense_width)
    tensors["ffn_gate_inp"] = (shape.width, shape.experts)
    if shape.shared_experts:
        tensors |= gated("_shexp", shape.shared_experts * shape.expert_width)
    return tensors | gated("_exps", shape.expert_width, shape.experts)


def model_tensors(shape: Shape) -> Tensors:
    table = (shape.width, VOCABULARY)
    tensors: Tensors = {"token_embd": table, "output_norm": (shape.width,), "output": table}
    for layer in range(shape.layers):
        parts = attention_tensors(shape) | feed_forward_tensors(shape, layer)
        tensors |= {f"blk.{layer}.{name}": sizes for name, sizes in parts.items()}
    return tensors


def is_f32(name: str) -> bool:
    return name.endswith(("norm", "ffn_gate_inp"))


class RandomWeights:
    """Pieces large matrices together from runs of a pool, which is as fast as the disk."""

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._weights = self._bf16_pool(WEIGHT_DEVIATION)
        self._embeddings = self._bf16_pool(EMBEDDING_DEVIATION)

    def _normal(self, count: int, deviation: float) -> NDArray[np.float32]:
        return self._random.standard_normal(count, np.float32) * np.float32(deviation)

    def _bf16_pool(self, deviation: float) -> NDArray[np.uint16]:
        return (self._normal(POOL_SIZE, deviation).view(np.uint32) >> 16).astype(np.uint16)

    def pieces(self, name: str, count: int) -> Iterator[memoryview]:
        if name.endswith("norm"):
            yield np.ones(count, np.float32).data
        elif is_f32(name):
            yield self._normal(count, WEIGHT_DEVIATION).data
        else:
            pool = self._embeddings if name == "token_embd" else self._weights
            run = POOL_SIZE // 2
            for done in range(0, count, run):
                start = int(self._random.integers(run))
                yield pool[start : start + min(run, count - done)].data


def packed_string(text: str) -> bytes:
    return struct.pack("<Q", len(text.encode())) + text.encode()


def packed_value(value: Value) -> bytes:
    if isinstance(value, str):
        return struct.pack("<I", VALUE_STRING) + packed_string(value)
    if isinstance(value, int):
        return struct.pack("<II", VALUE_UINT32, value)
    return struct.pack("<If", VALUE_FLOAT32, value)


def write_header(file: BinaryIO, settings: dict[str, Value], tensors: Tensors) -> None:
    file.write(b"GGUF" + struct.pack("<IQQ", GGUF_VERSION, len(tensors), len(settings)))
    for key, value in settings.items():
        file.write(packed_string(key) + packed_value(value))
    offset = 0
    for name, sizes in tensors.items():
        kind, element_bytes = (TENSOR_F32, 4) if is_f32(name) else (TENSOR_BF16, 2)
        file.write(packed_string(f"{name}.weight"))
        file.write(struct.pack(f"<I{len(sizes)}QIQ", len(sizes), *sizes, kind, offset))
        offset += math.prod(sizes) * element_bytes
        offset += -offset % ALIGNMENT


def write_random_gguf(path: Path, shape: Shape) -> None:
    tensors = model_tensors(shape)
    weights = RandomWeights()
    with path.open("wb") as file:
        write_header(file, metadata(shape), tensors)
        for name, sizes in tensors.items():
            file.write(bytes(-file.tell() % ALIGNMENT))
            file.writelines(weights.pieces(name, math.prod(sizes)))
