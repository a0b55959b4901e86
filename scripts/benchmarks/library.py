"""The call that an expert would pick for a row, where PyTorch has one."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import BlockMask, create_block_mask, flex_attention

from . import formulas
from .torch_ops import TORCH_OPS


def fma(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return torch.addcmul(c, a, b)


def softmax(x: Tensor) -> Tensor:
    return torch.softmax(x, -1)


def add_rmsnorm(x: Tensor, r: Tensor, w: Tensor) -> tuple[Tensor, Tensor]:
    h = x + r
    return h, functional.rms_norm(h, list(w.shape), w, 1e-6)


def column_var(x: Tensor) -> Tensor:
    return torch.var(x, 0, correction=0)


def gemm_bias_gelu(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    # The fused call is cuBLASLt's tanh form on a GPU, but the erf form on the CPU.
    if x.is_cuda:
        return torch._addmm_activation(b, x, w, use_gelu=True)
    return functional.gelu(torch.addmm(b, x, w), approximate="tanh")


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    fastest_first = [
        SDPBackend.CUDNN_ATTENTION,
        SDPBackend.FLASH_ATTENTION,
        SDPBackend.EFFICIENT_ATTENTION,
    ]
    with sdpa_kernel(fastest_first, set_priority=True):
        return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


@cache
def _causal_blocks(tokens: int, device: torch.device) -> BlockMask:
    return create_block_mask(lambda _b, _h, i, j: i >= j, None, None, tokens, tokens, device)


def _softcap(score: Tensor, _b: Tensor, _h: Tensor, _i: Tensor, _j: Tensor) -> Tensor:
    capped: Tensor = formulas.softcap(TORCH_OPS, score)
    return capped


@cache
def _flex_attention() -> Callable[..., object]:
    return torch.compile(flex_attention, dynamic=False)


def attention_softcap(q: Tensor, k: Tensor, v: Tensor) -> object:
    blocks = _causal_blocks(q.shape[-2], q.device)
    return _flex_attention()(q, k, v, score_mod=_softcap, block_mask=blocks)


def conv(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    if x.is_cuda:
        return torch.cudnn_convolution_relu(x, w, b, (1, 1), (1, 1), (1, 1), 1)
    return functional.conv2d(x, w, b, padding=1).relu_()
