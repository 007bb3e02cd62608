"""The layers of well-known models, cut to four layers of experts and a small vocabulary."""

from dataclasses import dataclass

VOCABULARY = 32000
CONTEXT = 32768
NORM_EPSILON = 1e-6
ROPE_BASE = 1e6


@dataclass(frozen=True)
class Latent:
    """Attention whose keys and values are expanded from one cached vector."""

    width: int
    rotated_width: int


@dataclass(frozen=True, kw_only=True)
class Shape:
    family: str
    gguf_architecture: str
    width: int
    heads: int
    key_heads: int
    head_width: int = 128
    head_norms: bool = False
    latent: Latent | None = None
    dense_layers: int = 0
    dense_width: int
    expert_layers: int = 4
    experts: int
    experts_per_token: int
    expert_width: int
    shared_experts: int = 0

    @property
    def layers(self) -> int:
        return self.dense_layers + self.expert_layers

    def config(self) -> dict[str, object]:
        """The config.json for which `ballast bench` makes up weights."""
        attention = {"num_key_value_heads": self.key_heads, "head_dim": self.head_width}
        if self.latent:
            attention = {
                "kv_lora_rank": self.latent.width,
                "qk_rope_head_dim": self.latent.rotated_width,
                "qk_nope_head_dim": self.head_width,
                "v_head_dim": self.head_width,
            }
        by_family: dict[str, dict[str, object]] = {
            "qwen3_moe": {"norm_topk_prob": True},
            "ernie4_5_moe": {
                "moe_layer_start_index": self.dense_layers,
                "moe_num_shared_experts": self.shared_experts,
            },
            "deepseek_v2": {
                "first_k_dense_replace": self.dense_layers,
                "n_shared_experts": self.shared_experts,
            },
        }
        return {
            "model_type": self.family,
            "vocab_size": VOCABULARY,
            "max_position_embeddings": CONTEXT,
            "rms_norm_eps": NORM_EPSILON,
            "rope_theta": ROPE_BASE,
            "tie_word_embeddings": False,
            "num_hidden_layers": self.layers,
            "hidden_size": self.width,
            "num_attention_heads": self.heads,
            "intermediate_size": self.dense_width,
            "num_experts": self.experts,
            "num_experts_per_tok": self.experts_per_token,
            "moe_intermediate_size": self.expert_width,
            **attention,
            **by_family[self.family],
        }


SHAPES = {
    "qwen3-30b": Shape(
        family="qwen3_moe",
        gguf_architecture="qwen3moe",
        width=2048,
        heads=32,
        key_heads=4,
        head_norms=True,
        dense_width=6144,
        experts=128,
        experts_per_token=8,
        expert_width=768,
    ),
    "ernie-21b": Shape(
        family="ernie4_5_moe",
        gguf_architecture="ernie4_5-moe",
        width=2560,
        heads=20,
        key_heads=4,
        dense_layers=1,
        dense_width=12288,
        experts=64,
        experts_per_token=6,
        expert_width=1536,
        shared_experts=2,
    ),
    # The peer recognises this model's uncompressed queries by its 27 layers, so it must be taught our 5.
    "deepseek-v2-lite": Shape(
        family="deepseek_v2",
        gguf_architecture="deepseek2",
        width=2048,
        heads=16,
        key_heads=16,
        latent=Latent(width=512, rotated_width=64),
        dense_layers=1,
        dense_width=10944,
        experts=64,
        experts_per_token=6,
        expert_width=1408,
        shared_experts=2,
    ),
}
