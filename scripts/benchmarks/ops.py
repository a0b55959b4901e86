"""The array functions that formulas use, so that each is written once for all frameworks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

# A tensor of PyTorch or of JAX. They agree on operators, indexing, `reshape`, `mT`, and on
# `sum` and `mean` with `axis` and `keepdims`; everything else goes through Ops.
type Array = Any


@dataclass(frozen=True)
class Ops:
    """Softmax, logsumexp, min and layer_norm work over the last axis."""

    # To f32 from half precision; wider types stay, so f64 inputs give an f64 computation.
    widen: Callable[[Array], Array]
    # (x, like): x in the element type of `like`.
    cast: Callable[[Array, Array], Array]
    permute: Callable[[Array, Sequence[int]], Array]
    sqrt: Callable[[Array], Array]
    rsqrt: Callable[[Array], Array]
    tanh: Callable[[Array], Array]
    relu: Callable[[Array], Array]
    silu: Callable[[Array], Array]
    gelu: Callable[[Array], Array]
    gelu_tanh: Callable[[Array], Array]
    min: Callable[[Array], Array]
    softmax: Callable[[Array], Array]
    logsumexp: Callable[[Array], Array]
    # Square scores, with -inf above the diagonal.
    mask_future: Callable[[Array], Array]
    # A matrix product with a widened result.
    matmul_wide: Callable[[Array, Array], Array]
    einsum: Callable[..., Array]
    # (x, w, bias): NCHW by OIHW, keeping the image's size.
    conv_same: Callable[[Array, Array, Array], Array]
    # (table, ids): rows of the table.
    take: Callable[[Array, Array], Array]
    # (x, w, bias): x @ w.T + bias.
    linear: Callable[[Array, Array, Array], Array]
    # (x, gamma, beta, epsilon)
    layer_norm: Callable[[Array, Array, Array, float], Array]
    # (q, k, v, bias): [batch, head, token, channel] each; the bias is added to the scores.
    attention: Callable[[Array, Array, Array, Array], Array]
