"""GPT-2 with a key-value cache, which either grows or has room for every position."""

import torch
from torch import Tensor, nn
from torch.nn import functional

VOCABULARY, POSITIONS, WIDTH, HEADS, DEPTH = 50257, 1024, 768, 12, 12
CACHES = [f"{kind}_{layer}" for layer in range(DEPTH) for kind in ("key", "value")]


def split_heads(x: Tensor) -> Tensor:
    return x.view(x.shape[0], x.shape[1], HEADS, WIDTH // HEADS).transpose(1, 2)


def attend(q: Tensor, k: Tensor, v: Tensor, visible: Tensor, fused: bool) -> Tensor:
    """Attention over [batch, head, token, feature], with the heads joined again."""
    if fused:
        mixed = functional.scaled_dot_product_attention(q, k, v, attn_mask=visible)
    else:
        scores = q @ k.transpose(2, 3) * (WIDTH // HEADS) ** -0.5
        mixed = torch.where(visible, scores, -torch.inf).softmax(-1) @ v
    return mixed.transpose(1, 2).flatten(2)


class Layer(nn.Module):
    def __init__(self, grows: bool, fused: bool) -> None:
        super().__init__()
        self.grows, self.fused = grows, fused
        self.ln_1, self.ln_2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.mix = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def remember(self, cache: Tensor, new: Tensor, positions: Tensor) -> Tensor:
        return torch.cat([cache, new], 2) if self.grows else cache.index_copy(2, positions, new)

    def forward(
        self, x: Tensor, positions: Tensor, keys: Tensor, values: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        q, k, v = (split_heads(part) for part in self.qkv(self.ln_1(x)).split(WIDTH, 2))
        keys, values = self.remember(keys, k, positions), self.remember(values, v, positions)
        visible = torch.arange(keys.shape[2], device=x.device) <= positions[:, None]
        x = x + self.mix(attend(q, keys, values, visible, self.fused))
        x = x + self.down(functional.gelu(self.up(self.ln_2(x)), approximate="tanh"))
        return x, keys, values


class GPT2(nn.Module):
    """Gives the logits after the last token, and then the caches in the order of `CACHES`."""

    def __init__(self, grows: bool, fused: bool) -> None:
        super().__init__()
        self.wte, self.wpe = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(POSITIONS, WIDTH)
        self.h = nn.ModuleList(Layer(grows, fused) for _ in range(DEPTH))
        self.ln_f = nn.LayerNorm(WIDTH)

    def take_weights(self, published: nn.Module) -> None:
        """From the GPT2Model of transformers, which stores its matrices transposed."""
        names = {"attn.c_attn": "qkv", "attn.c_proj": "mix", "mlp.c_fc": "up", "mlp.c_proj": "down"}
        weights = {}
        for key, tensor in published.state_dict().items():
            for theirs, ours in names.items():
                if theirs in key:
                    key, tensor = key.replace(theirs, ours), tensor.t()
            weights[key] = tensor
        self.load_state_dict(weights)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        input_ids, positions, *caches = inputs
        x = self.wte(input_ids) + self.wpe(positions)
        updated = []
        for layer, keys, values in zip(self.h, caches[::2], caches[1::2], strict=True):
            x, *pair = layer(x, positions, keys, values)
            updated += pair
        return functional.linear(self.ln_f(x[:, -1]), self.wte.weight), *updated


def make_inputs(batch: int, length: int, past: int, room: int) -> dict[str, Tensor]:
    return {
        "input_ids": torch.randint(VOCABULARY, (batch, length)),
        "positions": torch.arange(past, past + length),
    } | {name: torch.randn(batch, HEADS, room, WIDTH // HEADS) for name in CACHES}
