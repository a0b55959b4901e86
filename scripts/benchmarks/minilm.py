"""all-MiniLM-L6-v2, as examples/minilm/minilm.kiln computes it: formula, weights and inputs."""

from collections.abc import Mapping

import torch
from torch import Tensor

from .ops import Array, Ops

_REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
_LAYERS, _HEADS, _WIDTH, _INNER, _VOCABULARY = 6, 12, 384, 1536, 30522


def _weight_shapes() -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {
        f"embeddings.{table}_embeddings.weight": (rows, _WIDTH)
        for table, rows in (("word", _VOCABULARY), ("position", 512), ("token_type", 2))
    }
    square = (_WIDTH, _WIDTH)
    layer = {
        "attention.self.query": square,
        "attention.self.key": square,
        "attention.self.value": square,
        "attention.output.dense": square,
        "attention.output.LayerNorm": (_WIDTH,),
        "intermediate.dense": (_INNER, _WIDTH),
        "output.dense": (_WIDTH, _INNER),
        "output.LayerNorm": (_WIDTH,),
    }
    modules = {f"encoder.layer.{i}.{name}": layer[name] for i in range(_LAYERS) for name in layer}
    for name, shape in {"embeddings.LayerNorm": (_WIDTH,), **modules}.items():
        shapes[f"{name}.weight"] = shape
        shapes[f"{name}.bias"] = shape[:1]
    return shapes


def load_weights() -> dict[str, Tensor]:
    """The real weights if they were ever downloaded; else random ones, which take as long."""
    from huggingface_hub import try_to_load_from_cache
    from safetensors.torch import load_file

    path = try_to_load_from_cache(_REPOSITORY, "model.safetensors")
    if isinstance(path, str):
        stored = load_file(path)
        return {name: stored[name] for name in _weight_shapes()}
    generator = torch.Generator().manual_seed(0)
    return {
        name: torch.randn(shape, generator=generator) * 0.05 + name.endswith("LayerNorm.weight")
        for name, shape in _weight_shapes().items()
    }


def make_inputs(dims: Mapping[str, int]) -> dict[str, Tensor]:
    shape = (dims["B"], dims["S"])
    ids = torch.randint(_VOCABULARY, shape, generator=torch.Generator().manual_seed(0))
    return {
        "input_ids": ids,
        "attention_mask": torch.ones_like(ids),
        "token_type_ids": torch.zeros_like(ids),
    }


def formula(
    xp: Ops, input_ids: Array, attention_mask: Array, token_type_ids: Array, **weights: Array
) -> Array:
    batch, tokens = input_ids.shape

    def dense(x: Array, name: str) -> Array:
        return xp.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def norm(x: Array, name: str) -> Array:
        gamma, beta = weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"]
        return xp.layer_norm(x, gamma, beta, 1e-12)

    def heads(x: Array) -> Array:
        return xp.permute(x.reshape(batch, tokens, _HEADS, -1), (0, 2, 1, 3))

    x = xp.take(weights["embeddings.word_embeddings.weight"], input_ids)
    x = x + xp.take(weights["embeddings.token_type_embeddings.weight"], token_type_ids)
    x = norm(x + weights["embeddings.position_embeddings.weight"][:tokens], "embeddings")
    mask = xp.cast(attention_mask, x)
    bias = (mask[:, None, None, :] - 1) * 1e4
    for i in range(_LAYERS):
        layer = f"encoder.layer.{i}"
        q, k, v = [
            heads(dense(x, f"{layer}.attention.self.{part}")) for part in ("query", "key", "value")
        ]
        mixed = xp.permute(xp.attention(q, k, v, bias), (0, 2, 1, 3)).reshape(x.shape)
        x = norm(dense(mixed, f"{layer}.attention.output.dense") + x, f"{layer}.attention.output")
        inner = xp.gelu(dense(x, f"{layer}.intermediate.dense"))
        x = norm(dense(inner, f"{layer}.output.dense") + x, f"{layer}.output")

    counted = xp.widen(mask)[:, :, None]
    pooled = (xp.widen(x) * counted).sum(axis=1) / counted.sum(axis=1)
    return pooled / xp.sqrt((pooled * pooled).sum(axis=1, keepdims=True))
