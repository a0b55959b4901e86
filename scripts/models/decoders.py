"""A language model of transformers as one step of decoding, with a cache that grows."""

from typing import Any

import torch
import transformers
from torch import Tensor, nn

from .model import Model


class Step(nn.Module):
    """Gives the logits after the last token, and then the keys and values of each layer."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        ids, *past = inputs
        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, layer)
        logits = self.model(ids, past_key_values=cache, logits_to_keep=1).logits
        return logits[:, 0], *(x for layer in cache.layers for x in (layer.keys, layer.values))


def make_step(model: Any) -> Model:
    config = model.config
    layers = range(config.num_hidden_layers)
    caches = [f"{kind}_{layer}" for layer in layers for kind in ("key", "value")]
    inputs = {"input_ids": torch.randint(config.vocab_size, (2, 3))}
    inputs |= {c: torch.randn(2, config.num_key_value_heads, 5, config.head_dim) for c in caches}
    dims = {"input_ids": {0: "B", 1: "S"}} | {name: {0: "B", 2: "P"} for name in caches}
    return Model(Step(model), inputs, ["logits", *(f"new_{name}" for name in caches)], dims)
