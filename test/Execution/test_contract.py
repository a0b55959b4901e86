import os

import numpy as np
import pytest
from programs import DTYPES, assert_close, normal, wide
from safetensors.numpy import save_file


def check_product(actual, a, b, after=lambda y: y):
    """An f32 sum's error, and one rounding to the result's type."""
    expected, magnitude = after(wide(a) @ wide(b)), after(np.abs(wide(a)) @ np.abs(wide(b)))
    is_half = actual.dtype.itemsize == 2
    assert_close(
        actual, expected, 1, np.abs(expected) + magnitude / 256 if is_half else 8 * magnitude
    )


@pytest.mark.parametrize("dtype", ["f32", "bf16", "f16", "f64"])
@pytest.mark.parametrize(
    ("m", "k", "n"),
    [(2, 13, 2), (1, 700, 300), (37, 129, 50), (128, 256, 384), (8, 1024, 2048), (20, 9000, 24)],
)
def test_shapes(run, dtype, m, k, n):
    a, b = normal(dtype, m, k), normal(dtype, k, n, seed=1)
    check_product(run("output y = a @ b", a=a, b=b), a, b)


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
@pytest.mark.parametrize("left", [0, 1])
@pytest.mark.parametrize("right", [0, 1])
def test_layouts(run, dtype, left, right):
    a, b = normal(dtype, 200, 136), normal(dtype, 136, 328, seed=1)
    stored = {"a": (a if left else a.T).copy(), "b": (b.T if right else b).copy()}
    check_product(run(f"output y = dot_general(a, b, {left}, {right})", **stored), a, b)


@pytest.mark.parametrize(("m", "n"), [(50, 3), (2, 41), (4, 4)])
@pytest.mark.parametrize("right", [0, 1])
def test_a_few_vectors(run, m, n, right):
    a, b = normal("f32", 2, m, 109), normal("f32", 2, 109, n, seed=1)
    stored = (b.swapaxes(1, 2) if right else b).copy()
    check_product(run(f"output y = dot_general(a, b, 2, {1 + right}, 0, 0)", a=a, b=stored), a, b)


@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_more_blocks_than_processors(run, dtype):
    a, b = normal(dtype, 4200, 72), normal(dtype, 72, 2304, seed=1)
    check_product(run("output y = a @ b", a=a, b=b), a, b)


@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_batches_through_views(run, dtype):
    q, k = normal(dtype, 2, 70, 3, 32), normal(dtype, 2, 40, 3, 32, seed=1)
    text = "s = dot_general(q, k, 3, 3, [0, 2], [0, 2], out=f32); "
    text += "output y = transpose(s, [0, 2, 1, 3])"
    y = run(text, q=q, k=k)
    check_product(
        y, q.transpose(0, 2, 1, 3), k.transpose(0, 2, 3, 1), lambda s: s.transpose(0, 2, 1, 3)
    )


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
@pytest.mark.parametrize("dims", [{}, {45: "1..300", 104: "8..200"}])
def test_weights_and_an_epilogue_with_two_results(run, tmp_path, dtype, dims):
    x, w, r = normal(dtype, 45, 96), normal(dtype, 100, 96, seed=1), normal("f32", 45, 100)
    save_file({"w": w}, tmp_path / "w.safetensors")
    text = (
        f'weight w: {dtype}[100, 96] from "w.safetensors" key "w"; '
        "output y = dot_general(x, w, 1, 1, out=f32); output z = relu(y + r) > 1"
    )
    y, z = run(text, dims, x=x, r=r)
    check_product(y, x, w.T)
    assert np.array_equal(z, y + r > 1)


@pytest.mark.parametrize("rows", [1, 3, 20])
def test_quantised_weights(run, tmp_path, rows):
    """A CPU decodes them in the product's kernel. Whole numbers make every sum exact."""
    rng = np.random.default_rng(0)
    x = rng.integers(-3, 4, (rows, 320)).astype(np.float32)
    q = rng.integers(-128, 128, (270, 10, 32)).astype(np.int8)
    s = rng.integers(1, 5, (270, 10, 1)).astype(np.float32)
    save_file({"q": q, "s": s}, tmp_path / "w.safetensors")
    text = (
        'weight q: i8[270, 10, 32] from "w.safetensors" key "q"; '
        'weight s: f32[270, 10, 1] from "w.safetensors" key "s"; '
        "output y = dot_general(x, reshape(convert(q, to=f32) * s, [270, 320]), 1, 1)"
    )
    assert np.array_equal(run(text, x=x), x @ (q * s).reshape(270, 320).T)


@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_every_size_at_run_time(run, dtype):
    a, b = normal(dtype, 30, 610), normal(dtype, 610, 70, seed=1)
    dims = {30: "1..500", 610: "0..1000", 70: "1..500"}
    check_product(run("output y = a @ b", dims, a=a, b=b), a, b)


@pytest.mark.parametrize("dtype", ["i8", "i32"])
def test_integers_wrap(run, dtype):
    a, b = normal(dtype, 33, 50), normal(dtype, 50, 70, seed=1)
    assert np.array_equal(run("output y = a @ b", a=a, b=b), a @ b)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16])
@pytest.mark.parametrize(
    ("zero", "dims"), [("", {}), (" - convert(z, to=i32)", {1101: "64..1200"})]
)
def test_narrow_integers_sum_in_i32(run, dtype, zero, dims):
    limits, rng = np.iinfo(dtype), np.random.default_rng(0)
    a, b = (rng.integers(limits.min, limits.max + 1, s, dtype) for s in [(37, 1101), (1101, 50)])
    a[0], b[:, 0], z = limits.min, limits.min, np.array(limits.max, dtype)
    y = run(f"output y = (convert(a, to=i32){zero}) @ convert(b, to=i32)", dims, a=a, b=b, z=z)
    assert np.array_equal(y, (a.astype(np.int32) - int(z) * bool(zero)) @ b.astype(np.int32))


@pytest.mark.skipif(not os.environ["KILN_TARGET"].startswith("cpu"), reason="for a CPU's engine")
@pytest.mark.parametrize("tiny", ["a", "b"])
def test_bf16_keeps_subnormals(run, tiny):
    """A CPU's instructions for pairs of bf16 would flush them."""
    t = {"a": normal("f32", 70, 131), "b": normal("f32", 131, 50, seed=1)}
    t[tiny][(slice(None),) * (tiny == "b") + (slice(33, 36),)] *= 2.0**-128
    a, b = (x.astype(DTYPES["bf16"]) for x in t.values())
    y = run("output y = matmul(a, b, out=f32)", a=a, b=b)
    assert_close(y, wide(a) @ wide(b), 8, np.abs(wide(a)) @ np.abs(wide(b)) + 131 * 2.0**-129)


def log_uniform(*shape, seed=0):
    rng = np.random.default_rng(seed)
    return (10 ** rng.uniform(-15, 15, shape) * rng.choice([-1, 1], shape)).astype(np.float32)


@pytest.mark.parametrize("data", ["normal", "positive", "spread", "diagonal", "extreme"])
def test_f32_keeps_its_accuracy_on_any_data(run, data):
    """The product is large enough for matrix units, which take f32 in pieces."""
    a, b = normal("f32", 500, 333), normal("f32", 333, 410, seed=1)
    if data == "positive":
        a, b = np.abs(a), np.abs(b)
    elif data == "spread":
        a, b = log_uniform(500, 333), log_uniform(333, 410, seed=1)
    elif data == "diagonal":
        a, b = log_uniform(500, 333), np.eye(333, 410, dtype=np.float32)
    elif data == "extreme":
        a[:4] *= np.float32([[0], [1e-30], [1e30], [1e20]])
    # A plain sum's error grows as the root of its length.
    y = run("output y = a @ b", a=a, b=b)
    assert_close(y, wide(a) @ wide(b), np.sqrt(333), np.abs(wide(a)) @ np.abs(wide(b)))


def test_infinities_and_nan_spread_as_in_a_plain_sum(run):
    a, b = normal("f32", 400, 300), normal("f32", 300, 400, seed=1)
    a[1, 5], a[2, 9], a[3], b[7, 11] = np.inf, np.nan, 0, -np.inf
    y = run("output y = a @ b", a=a, b=b)
    with np.errstate(invalid="ignore"):
        expected = np.einsum("ik,kj", wide(a), wide(b))
    np.testing.assert_allclose(y, expected, atol=1e-3)


@pytest.mark.parametrize("dtype", ["f32", "f16"])
@pytest.mark.parametrize(
    ("image", "filters", "stride", "padding", "dilation"),
    [
        ((2, 5, 19, 22), (24, 3, 3), 1, (1, 1), 1),
        ((2, 3, 30, 33), (40, 7, 7), 2, (3, 3), 1),
        ((5, 72, 23, 21), (136, 3, 2), 1, (2, 0), 2),
        ((9, 128, 28, 28), (256, 1, 1), 2, (0, 0), 1),
        ((3, 80, 1500), (96, 3), 2, (1, 1), 1),
        ((1, 16, 9, 10, 11), (32, 3, 3, 3), 1, (1, 1), 1),
        ((1, 64, 56, 56), (64, 3, 3), 1, (1, 1), 1),
        ((1, 256, 14, 14), (256, 3, 3), 1, (1, 1), 1),
        ((4, 3, 64, 70), (64, 7, 7), 2, (3, 2), 1),
        ((2, 40, 13, 21), (1, 3, 3), 1, (1, 1), 1),
        ((3, 24, 5, 30), (3, 3, 2), 1, (5, 0), 2),
    ],
)
def test_convolution(run, dtype, image, filters, stride, padding, dilation):
    rank = len(image) - 2
    x, w = normal(dtype, *image), normal(dtype, filters[0], image[1], *filters[1:], seed=1)
    lists = f"{[stride] * rank}, {list(padding) * rank}, {[dilation] * rank}"
    y = run(f"output y = conv(x, w, {lists})", x=x, w=w)
    padded = np.pad(x, [(0, 0), (0, 0)] + [padding] * rank)
    spans = [(size - 1) * dilation + 1 for size in filters[1:]]
    windows = np.lib.stride_tricks.sliding_window_view(padded, spans, tuple(range(2, rank + 2)))
    windows = windows[
        (..., *[slice(None, None, step) for step in [stride] * rank + [dilation] * rank])
    ]
    patches = np.moveaxis(windows, 1, rank + 1)
    patches = patches.reshape(*patches.shape[: rank + 1], -1)
    check_product(y, patches, w.reshape(filters[0], -1).T, lambda s: np.moveaxis(s, -1, 1))


@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_a_residual_block_of_convolutions(run, dtype):
    """Small whole numbers make every sum exact."""
    rng = np.random.default_rng(0)
    x, w = (rng.integers(-1, 2, shape) for shape in [(6, 64, 20, 18), (64, 64, 3, 3)])

    def layer(image):
        padded = np.pad(image, [(0, 0), (0, 0), (1, 1), (1, 1)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
        return np.einsum("nchwij,ocij->nohw", wide(windows), wide(w), optimize=True)

    first = np.clip(layer(x), 0, 2)
    expected = layer(np.clip(layer(first) + first, 0, 2))
    text = (
        "a = clamp(conv(x, w, padding=[1, 1, 1, 1]), 0, 2); "
        "b = clamp(conv(a, w, padding=[1, 1, 1, 1]) + a, 0, 2); "
        "output y = conv(b, w, padding=[1, 1, 1, 1])"
    )
    kind = normal(dtype).dtype
    assert np.array_equal(run(text, x=x.astype(kind), w=w.astype(kind)), expected)


@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_sibling_products_with_biases_and_a_scale(run, tmp_path, dtype):
    """Small whole numbers make every sum exact."""
    rng = np.random.default_rng(0)
    shapes = {"x": (30, 40), "wq": (40, 24), "bq": (24,), "wk": (40, 24), "bk": (24,)}
    t = {name: rng.integers(-1, 2, shape).astype(DTYPES[dtype]) for name, shape in shapes.items()}
    save_file(t, tmp_path / "w.safetensors")
    text = "".join(
        f'weight {name}: {dtype}{list(shapes[name])} from "w.safetensors" key "{name}"; '
        for name in list(shapes)[1:]
    )
    text += "output y = matmul((x @ wq + bq) * 0.5, transpose(bk + x @ wk, [1, 0]), out=f32)"
    x, wq, bq, wk, bk = map(wide, t.values())
    assert np.array_equal(run(text, x=t["x"]), (x @ wq + bq) * 0.5 @ (x @ wk + bk).T)


@pytest.mark.parametrize(
    ("dtype", "out", "m", "k", "n"),
    [
        ("f16", "f16", 300, 72, 1021),
        ("bf16", "f32", 260, 64, 1003),
        ("f16", "f16", 700, 128, 598),
        ("bf16", "bf16", 130, 5000, 72),
        ("f16", "f16", 150, 9, 333),
    ],
)
def test_ragged_results_and_depths_with_a_weight(run, tmp_path, dtype, out, m, k, n):
    a, b = normal(dtype, m, k), normal(dtype, k, n, seed=1)
    save_file({"b": b}, tmp_path / "b.safetensors")
    text = f'weight b: {dtype}[{k}, {n}] from "b.safetensors"; output y = matmul(a, b, out={out})'
    check_product(run(text, a=a), a, b)
