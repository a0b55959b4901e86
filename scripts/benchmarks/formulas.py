"""What the programs in programs/ compute, for the peers and the reference.

A formula's parameters are named after the inputs of its program.
"""

from .ops import Array, Ops

_QUBIT_ORDER = (13, 2, 21, 7, 0, 18, 11, 24, 4, 16, 9, 22, 1,
                14, 6, 19, 3, 23, 10, 17, 5, 20, 8, 15, 12)  # fmt: skip


def fma(_: Ops, a: Array, b: Array, c: Array) -> Array:
    return a * b + c


def softmax(xp: Ops, x: Array) -> Array:
    return xp.cast(xp.softmax(xp.widen(x)), x)


def add_rmsnorm(xp: Ops, x: Array, r: Array, w: Array) -> tuple[Array, Array]:
    h = xp.widen(x) + xp.widen(r)
    scale = xp.rsqrt((h * h).mean(axis=1, keepdims=True) + 1e-6)
    return xp.cast(h, x), xp.cast(h * scale * xp.widen(w), x)


def column_var(_: Ops, x: Array) -> Array:
    d = x - x.mean(axis=0, keepdims=True)
    return (d * d).mean(axis=0)


def image(xp: Ops, x: Array) -> Array:
    d = x - x.mean(axis=(1, 2), keepdims=True)
    variance = (d * d).mean(axis=(1, 2), keepdims=True)
    change = xp.relu(d / xp.sqrt(variance + 1e-6) * 1.0123 - 0.02) ** 1.8 - x
    return (change * change).mean()


def permute25(xp: Ops, x: Array) -> Array:
    return xp.permute(x, _QUBIT_ORDER)


def gemm(_: Ops, a: Array, b: Array) -> Array:
    return a @ b


def gemm_bias_gelu(xp: Ops, x: Array, w: Array, b: Array) -> Array:
    return xp.gelu_tanh(x @ w + b)


def swiglu(xp: Ops, x: Array, g: Array, u: Array, d: Array) -> Array:
    return (xp.silu(x @ g) * (x @ u)) @ d


def _scores(xp: Ops, q: Array, k: Array) -> Array:
    return xp.matmul_wide(q, k.mT) * q.shape[-1] ** -0.5


def _attend(xp: Ops, scores: Array, v: Array) -> Array:
    return xp.cast(xp.softmax(xp.mask_future(scores)), v) @ v


def softcap(xp: Ops, scores: Array) -> Array:
    return 50 * xp.tanh(scores / 50)


def attention(xp: Ops, q: Array, k: Array, v: Array) -> Array:
    return _attend(xp, _scores(xp, q, k), v)


def attention_softcap(xp: Ops, q: Array, k: Array, v: Array) -> Array:
    return _attend(xp, softcap(xp, _scores(xp, q, k)), v)


def conv(xp: Ops, x: Array, w: Array, b: Array) -> Array:
    return xp.relu(xp.conv_same(x, w, b))


def heff(xp: Ops, left: Array, site: Array, hamiltonian: Array, right: Array) -> Array:
    return xp.einsum("awb,asc,wstv,cvd->btd", left, site, hamiltonian, right)


def nearest(xp: Ops, x: Array, c: Array) -> Array:
    return xp.min((x * x).sum(axis=1, keepdims=True) - 2 * (x @ c.mT) + (c * c).sum(axis=1))


def nbody(xp: Ops, p: Array, m: Array) -> Array:
    d = p[None, :, :] - p[:, None, :]
    r = xp.rsqrt((d * d).sum(axis=2) + 1e-3)
    pull = m * (r * r * r)
    return (d * pull[:, :, None]).sum(axis=1)


def logsumexp_head(xp: Ops, h: Array, w: Array) -> Array:
    return xp.logsumexp(xp.matmul_wide(h, w))


def tiny_mlp(xp: Ops, x: Array, a: Array, b: Array, c: Array) -> Array:
    return xp.relu(xp.relu(x @ a) @ b) @ c


def chain(_: Ops, m: Array) -> Array:
    product = m[0]
    for i in range(1, m.shape[0]):
        product = (product @ m[i]) * m.shape[1] ** -0.5
    return product


def mps(_: Ops, a: Array, b: Array) -> Array:
    d = a.shape[1]
    e = a[0].reshape(2 * d, d).mT @ b[0].reshape(2 * d, d)
    for i in range(1, a.shape[0]):
        half = (e @ b[i].reshape(d, 2 * d)).reshape(2 * d, d)
        e = (a[i].reshape(2 * d, d).mT @ half) * (0.7 / d)
    return e


def reduction(_: Ops, x: Array) -> Array:
    return x.sum(axis=1)


def transposition(xp: Ops, x: Array) -> Array:
    return xp.permute(x, (0, 2, 1, 3))
