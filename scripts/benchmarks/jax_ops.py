"""Ops in JAX."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from .ops import Ops


def _widen(x: Array) -> Array:
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))


def _matmul_wide(a: Array, b: Array) -> Array:
    return jnp.matmul(a, b, preferred_element_type=jnp.promote_types(a.dtype, jnp.float32))


def _mask_future(scores: Array) -> Array:
    position = jnp.arange(scores.shape[-1], dtype=jnp.int32)
    return jnp.where(position[:, None] < position, -jnp.inf, scores)


def _layer_norm(x: Array, gamma: Array, beta: Array, epsilon: float) -> Array:
    normal = jax.nn.standardize(_widen(x), epsilon=epsilon)
    return (normal * gamma + beta).astype(x.dtype)


def _attention(q: Array, k: Array, v: Array, bias: Array) -> Array:
    scores = _matmul_wide(q, k.mT) * q.shape[-1] ** -0.5 + bias
    return jax.nn.softmax(scores).astype(v.dtype) @ v


JAX_OPS = Ops(
    widen=_widen,
    cast=lambda x, like: x.astype(like.dtype),
    permute=jnp.transpose,
    sqrt=jnp.sqrt,
    rsqrt=lax.rsqrt,
    tanh=jnp.tanh,
    relu=jax.nn.relu,
    silu=jax.nn.silu,
    gelu=lambda x: jax.nn.gelu(x, approximate=False),
    gelu_tanh=lambda x: jax.nn.gelu(x, approximate=True),
    min=lambda x: x.min(-1),
    softmax=jax.nn.softmax,
    logsumexp=lambda x: jax.nn.logsumexp(x, -1),
    mask_future=_mask_future,
    matmul_wide=_matmul_wide,
    einsum=jnp.einsum,
    conv_same=lambda x, w, bias: lax.conv(x, w, (1, 1), "SAME") + bias[:, None, None],
    take=lambda table, ids: jnp.take(table, ids, axis=0, mode="clip"),
    linear=lambda x, w, bias: jnp.inner(x, w) + bias,
    layer_norm=_layer_norm,
    attention=_attention,
)
