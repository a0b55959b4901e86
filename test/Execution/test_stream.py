"""Products whose results are consumed tile by tile, and never stored."""

import itertools
import json

import numpy as np
import pytest
from programs import EPSILON, assert_close, normal, wide

ROWS = "iota(i32, s.shape[-2:], axis=0)"
COLUMNS = "iota(i32, s.shape[-2:], axis=1)"


def count_streams(run):
    (manifest,) = run.folder.glob("compiled/*/*.manifest.json")
    kernels = json.loads(manifest.read_text())["kernels"]
    return sum(kernel["schedule"].get("skeleton") == "stream" for kernel in kernels)


def assert_streamed(run, dtype):
    """A CPU streams every type, and Hopper's matrix units the narrow ones."""
    if run.target == "cpu" or (run.target == "cuda" and dtype in ("f16", "bf16")):
        assert count_streams(run) == 1


def softmax(scores):
    with np.errstate(invalid="ignore"):
        e = np.exp(scores - scores.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def check_mixture(actual, weights, v, dtype):
    scale = np.abs(weights) @ np.abs(wide(v))
    assert_close(actual, weights @ wide(v), 1.5 if EPSILON[dtype] > 1e-4 else 40, scale)


def heads(dtype, batch, queries, keys, size, values=None):
    return {
        "q": normal(dtype, *batch, queries, size),
        "k": normal(dtype, *batch, keys, size, seed=1),
        "v": normal(dtype, *batch, keys, values or size, seed=2),
    }


def scores_of(q, k, **_):
    return wide(q) @ wide(k).swapaxes(-1, -2) / np.sqrt(q.shape[-1])


def scores_text(dtype):
    out = "f64" if dtype == "f64" else "f32"
    return f"s = matmul(q, transpose(k, [0, 2, 1]), out={out}) * q.shape[-1] ** -0.5"


@pytest.mark.parametrize(
    ("dtype", "batch", "queries", "keys", "size", "values"),
    [
        ("f32", 3, 128, 128, 32, 32),
        ("f16", 3, 128, 128, 32, 32),
        ("f32", 2, 77, 301, 40, 22),
        ("bf16", 2, 77, 301, 40, 22),
        ("f64", 2, 50, 270, 24, 24),
        ("bf16", 70, 300, 520, 64, 64),
        ("f16", 2, 200, 400, 256, 256),
    ],
)
def test_attention(run, dtype, batch, queries, keys, size, values):
    inputs = heads(dtype, [batch], queries, keys, size, values)
    y = run("output y = attention(q, k, v)", **inputs)
    check_mixture(y, softmax(scores_of(**inputs)), inputs["v"], dtype)
    assert_streamed(run, dtype)


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
@pytest.mark.parametrize(
    ("text", "formula"),
    [
        (f"select({ROWS} >= {COLUMNS}, s, -inf)", lambda s, i, j: np.where(i >= j, s, -np.inf)),
        (
            f"select(({ROWS} >= {COLUMNS}) & ({ROWS} - {COLUMNS} < 150), s, -inf)",
            lambda s, i, j: np.where((i >= j) & (i - j < 150), s, -np.inf),
        ),
        (
            "s + triu(constant(-inf, f32, s.shape[-2:]), 3)",
            lambda s, i, j: np.where(j - i >= 3, -np.inf, s),
        ),
        (
            f"select({COLUMNS} < {ROWS}, -inf, 2 * tanh(s / 2))",
            lambda s, i, j: np.where(j < i, -np.inf, 2 * np.tanh(s / 2)),
        ),
        (
            f"s - convert(abs({ROWS} - {COLUMNS}), to=f32) / 64",
            lambda s, i, j: s - np.abs(i - j) / 64,
        ),
    ],
    ids=["causal", "window", "additive", "capped", "biased"],
)
def test_masks_and_biases(run, dtype, text, formula):
    inputs = heads(dtype, [28 if run.target == "cuda" else 2], 650, 650, 128)
    y = run(f"{scores_text(dtype)}; output y = convert(softmax({text}), to=v.dtype) @ v", **inputs)
    scores = formula(scores_of(**inputs), *np.indices((650, 650)))
    check_mixture(y, softmax(scores), inputs["v"], dtype)
    assert_streamed(run, dtype)


@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_a_mask_on_the_bare_product(run, dtype):
    inputs = heads(dtype, [2], 300, 300, 16)
    text = "s = dot_general(q, k, 2, 2, 0, 0, out=f32); "
    text += f"p = softmax(select({ROWS} >= {COLUMNS}, s, -inf))"
    y = run(f"{text}; output y = convert(p, to=v.dtype) @ v", **inputs)
    scores = np.where(np.tri(300), scores_of(**inputs) * 4, -np.inf)
    check_mixture(y, softmax(scores), inputs["v"], dtype)


@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_grouped_heads_with_padding_and_lengths_at_run_time(run, dtype):
    q, k, v = heads(dtype, [2, 2, 1], 270, 270, 64).values()
    q = normal(dtype, 2, 2, 3, 270, 64)
    keep = (np.arange(270) >= np.array([[0], [140]]))[:, None, None, None, :]
    text = "output y = attention(q, k, v, mask=keep)"
    y = run(text, {270: "1..1000"}, q=q, k=k, v=v, keep=keep)
    check_mixture(y, softmax(np.where(keep, scores_of(q, k), -np.inf)), v, dtype)


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_rows_with_no_finite_peak(run, dtype):
    inputs = heads(dtype, [1], 64, 300, 32)
    bias = np.zeros((64, 300), np.float32)
    bias[0], bias[1, 200], bias[2, 7], bias[3, :290] = -np.inf, np.inf, np.nan, -np.inf
    bias[4] = np.finfo(np.float32).min
    y = run("output y = attention(q, k, v, mask=bias)", bias=bias, **inputs)
    assert np.isnan(wide(y[0, :3])).all()
    check_mixture(y[:, 3:], softmax(scores_of(**inputs) + bias)[:, 3:], inputs["v"], dtype)


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_sigmoid_attention(run, dtype):
    inputs = heads(dtype, [3], 100, 333, 64)
    y = run(f"{scores_text(dtype)}; output y = convert(sigmoid(s), to=v.dtype) @ v", **inputs)
    check_mixture(y, 1 / (1 + np.exp(-scores_of(**inputs))), inputs["v"], dtype)
    assert_streamed(run, dtype)


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
@pytest.mark.parametrize(("m", "k", "n"), [(70, 40, 90), (2500, 200, 1300), (20000, 64, 700)])
def test_logsumexp(run, dtype, m, k, n):
    h, w = normal(dtype, m, k), normal(dtype, k, n, seed=1)
    y = run("output y = logsumexp(matmul(h, w, out=f32))", h=h, w=w)
    logits = wide(h) @ wide(w)
    top = logits.max(1)
    assert_close(y, top + np.log(np.exp(logits - top[:, None]).sum(1)), 8, np.full(m, k))
    assert_streamed(run, dtype)


@pytest.mark.parametrize("axis", [0, 1])
def test_nearest_neighbours(run, axis):
    rng = np.random.default_rng(0)
    x, c = (rng.integers(-4, 5, (n, 48)).astype(np.float32) for n in (3001, 515))
    product = "x @ transpose(c, [1, 0]) * -2" if axis else "c @ transpose(x, [1, 0]) * -2"
    text = (
        f"d = {product} + reduce_sum(c * c, [1]){'' if axis else '[:, None]'}; "
        f"output least = reduce_min(d, [{axis}]); output which = argmin(d, {axis})"
    )
    least, which = run(text, x=x, c=c)
    distances = (c * c).sum(1) - 2 * x @ c.T
    assert np.array_equal(least, distances.min(1))
    assert np.array_equal(which, distances.argmin(1))
    if run.target in ("cpu", "cuda"):
        assert count_streams(run) == 1


@pytest.mark.parametrize("dtype", ["f32", "f16"])
@pytest.mark.parametrize(
    ("rows", "sizes"),
    [(40000, [64, 128, 128, 16]), (333, [20, 600, 50]), (130, [32, 32, 32, 70, 32])],
)
def test_dense_layers(run, dtype, rows, sizes):
    """Small whole numbers make every sum exact."""
    rng = np.random.default_rng(0)
    kind = normal(dtype).dtype
    x = rng.integers(-1, 2, (rows, sizes[0])).astype(kind)
    weights = {
        f"w{n}": rng.integers(-1, 2, shape).astype(kind)
        for n, shape in enumerate(itertools.pairwise(sizes))
    }
    text, expected = "x @ w0", wide(x) @ wide(weights["w0"])
    for name in list(weights)[1:]:
        text = f"clamp({text} + 1, 0, 3) @ {name}"
        expected = np.clip(expected + 1, 0, 3) @ wide(weights[name])
    assert np.array_equal(run(f"output y = {text}", x=x, **weights), expected)
    assert_streamed(run, dtype)


@pytest.mark.parametrize(
    ("dtype", "groups", "queries", "keys"),
    [("f16", 2, 1, 300), ("bf16", 3, 3, 2100), ("f32", 1, 1, 1500)],
)
def test_decoding_with_grouped_heads(run, dtype, groups, queries, keys):
    t = heads(dtype, (2, groups), queries, keys, 64) | {"q": normal(dtype, 2, 6, queries, 64)}
    repeated = f"[2, {groups}, {6 // groups}, {keys}, 64], [0, 1, 3, 4]), [2, 6, {keys}, 64])"
    k, v = (f"reshape(broadcast_in_dim({name}, {repeated}" for name in "kv")
    y = run(f"output y = attention(q, {k}, {v})", **t)
    k, v = (t[name].repeat(6 // groups, 1) for name in "kv")
    check_mixture(y, softmax(scores_of(t["q"], k)), v, dtype)


@pytest.mark.parametrize("dtype", ["f32", "f16", "f64"])
@pytest.mark.parametrize(
    ("batch", "queries", "keys", "size", "values", "weights"),
    [
        (130, 70, 100, 16, 16, f"softmax(select({ROWS} + 9 >= {COLUMNS}, s, -inf))"),
        (260, 33, 71, 21, 40, "softmax(s)"),
        (140, 64, 64, 16, 3, "abs(s)"),
    ],
    ids=["causal", "ragged", "plain"],
)
def test_many_short_sequences(run, dtype, batch, queries, keys, size, values, weights):
    """Every GPU streams these, with or without matrix units."""
    inputs = heads(dtype, [batch], queries, keys, size, values)
    y = run(f"{scores_text(dtype)}; output y = convert({weights}, to=v.dtype) @ v", **inputs)
    scores = scores_of(**inputs)
    if "select" in weights:
        scores = np.where(np.tri(queries, keys, 9), scores, -np.inf)
    if "abs" in weights:
        sizes = scores_of(np.abs(inputs["q"]), np.abs(inputs["k"])) @ np.abs(wide(inputs["v"]))
        assert_close(y, np.abs(scores) @ wide(inputs["v"]), 8, sizes)
    else:
        check_mixture(y, softmax(scores), inputs["v"], dtype)
    # CUDA's matrix units take f64, and a stream does not use them for it.
    assert count_streams(run) == 1 or (dtype == "f64" and run.target.startswith("cuda"))


def test_the_nearest_of_a_few_centres(run):
    rng = np.random.default_rng(0)
    x, c = (rng.integers(-4, 5, (n, 20)).astype(np.float32) for n in (20001, 70))
    text = "output y = argmin(reduce_sum(c * c, [1]) - 2 * (x @ transpose(c, [1, 0])), 1)"
    assert np.array_equal(run(text, x=x, c=c), ((c * c).sum(1) - 2 * x @ c.T).argmin(1))
    assert count_streams(run) == 1


@pytest.mark.parametrize("queries", [1, 5, 29])
def test_a_few_queries_where_there_may_be_many(run, queries):
    inputs = heads("f32", [3], queries, 203, 32)
    text = f"{scores_text('f32')}; "
    text += f"output y = softmax(select({ROWS} + 150 >= {COLUMNS}, s, -inf)) @ v"
    y = run(text, {queries: "1..100", 203: "1..400"}, **inputs)
    visible = np.arange(queries)[:, None] + 150 >= np.arange(203)
    check_mixture(y, softmax(np.where(visible, scores_of(**inputs), -np.inf)), inputs["v"], "f32")
