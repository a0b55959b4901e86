"""Ops in PyTorch: for its own peers, the export to ONNX, and the f64 reference."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from .ops import Ops


def _widen(x: Tensor) -> Tensor:
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x


def _mask_future(scores: Tensor) -> Tensor:
    position = torch.arange(scores.shape[-1], device=scores.device)
    return scores.masked_fill(position[:, None] < position, -math.inf)


TORCH_OPS = Ops(
    widen=_widen,
    cast=lambda x, like: x.to(like.dtype),
    permute=lambda x, order: x.permute(order),
    sqrt=torch.sqrt,
    rsqrt=torch.rsqrt,
    tanh=torch.tanh,
    relu=torch.relu,
    silu=functional.silu,
    gelu=functional.gelu,
    gelu_tanh=lambda x: functional.gelu(x, approximate="tanh"),
    min=lambda x: x.amin(-1),
    softmax=lambda x: x.softmax(-1),
    logsumexp=lambda x: x.logsumexp(-1),
    mask_future=_mask_future,
    # PyTorch's usual spelling. It rounds the product first, which only helps its time.
    matmul_wide=lambda a, b: _widen(a @ b),
    einsum=torch.einsum,
    conv_same=lambda x, w, bias: functional.conv2d(x, w, bias, padding=w.shape[-1] // 2),
    take=lambda table, ids: functional.embedding(ids, table),
    linear=functional.linear,
    layer_norm=lambda x, gamma, beta, eps: functional.layer_norm(x, gamma.shape, gamma, beta, eps),
    attention=functional.scaled_dot_product_attention,
)
