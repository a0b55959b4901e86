"""Layers of convolutional networks, whose layouts and algorithms a CPU chooses among."""

import json

import numpy as np
import pytest
from programs import assert_close, normal, wide

SAME = "padding=[1, 1, 1, 1]"


def convolve(x, w):
    padded = np.pad(wide(x), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    with np.errstate(invalid="ignore"):
        return np.einsum("nchwij,ocij->nohw", windows, wide(w))


def rewrites(run):
    (manifest,) = (run.folder / "compiled").glob("*/*.json")
    return {name for k in json.loads(manifest.read_text())["kernels"] for name in k["rewrites"]}


@pytest.mark.parametrize(
    ("dtype", "image", "filters", "dims"),
    [
        ("f32", (2, 70, 13, 9), 50, {}),
        ("f32", (1, 200, 7, 8), 64, {}),
        ("f32", (2, 64, 11, 14), 48, {2: "1..4", 11: "1..20", 14: "2..20"}),
        ("f64", (1, 48, 20, 21), 40, {}),
    ],
)
def test_a_fast_convolution_is_exact_on_whole_numbers(run, target, dtype, image, filters, dims):
    rng = np.random.default_rng(0)
    kind = normal(dtype).dtype
    x = rng.integers(-9, 10, image).astype(kind)
    w = rng.integers(-9, 10, (filters, image[1], 3, 3)).astype(kind)
    assert np.array_equal(run(f"output y = conv(x, w, {SAME})", dims, x=x, w=w), convolve(x, w))
    assert ("fast_convolution" in rewrites(run)) == target.startswith("cpu")


@pytest.mark.parametrize("data", ["normal", "positive", "spread", "spike", "large tap", "huge"])
def test_a_fast_convolution_keeps_its_accuracy_on_any_data(run, data):
    x, w = normal("f32", 1, 64, 14, 14), normal("f32", 64, 64, 3, 3, seed=1)
    rng = np.random.default_rng(0)
    if data == "positive":
        x, w = np.abs(x), np.abs(w)
    elif data == "spread":
        x, w = (t * np.float32(10) ** rng.uniform(-15, 15, t.shape).astype("f4") for t in (x, w))
    elif data == "spike":
        # Each filter copies one pixel, and must not lose it beside a large neighbour.
        w[:] = 0
        w[:, :, 0, 0] = np.eye(64)
        x[0, :, 5, 7] = 1e12
    elif data == "large tap":
        x[:, 3] = 0
        x[0, 3, 5, 7] = 1
        w[:, 3, 0, 0] = 1e12
    elif data == "huge":
        x, w = np.sign(x) * np.float32(3e38), w * np.float32(1e-10)
    y = run(f"output y = conv(x, w, {SAME})", x=x, w=w)
    mass = convolve(np.abs(x), np.abs(w))
    in_tile = mass.reshape(1, 64, 7, 2, 7, 2).sum((3, 5)).repeat(2, 2).repeat(2, 3)
    assert_close(y, convolve(x, w), np.sqrt(64 * 9), in_tile)


def test_infinities_and_nan_spread_as_in_a_plain_convolution(run):
    x, w = normal("f32", 1, 64, 14, 14), normal("f32", 64, 64, 3, 3, seed=1)
    x[0, 1, 3, 4], x[0, 2, 10, 13], w[5, 6, 1, 1] = np.inf, np.nan, -np.inf
    y = run(f"output y = conv(x, w, {SAME})", x=x, w=w)
    np.testing.assert_allclose(y, convolve(x, w), atol=1e-3)


NETWORKS = {
    "bottleneck": """
        a = relu(conv(x, w[:32, :3], strides=[2, 2], padding=[1, 1, 1, 1]))
        p = reduce_window(a, "max", [1, 1, 3, 3], [1, 1, 2, 2], [0, 0, 0, 0, 1, 1, 1, 1])
        b = relu(conv(p, w[:48, :32, :1, :1]) + w[0, :48, :1, :1])
        c = conv(b, w[:64, :48], padding=[1, 1, 1, 1]) + conv(p, w[:64, 8:40, 1:2, 1:2])
        output y = mean(relu(c), [2, 3])
        output z = c""",
    "separable": """
        a = clamp(conv(x, w[:40, :3], padding=[1, 0, 0, 1], dilation=[1, 2]), 0, 6)
        d = silu(conv(a, w[:40, :1], strides=[2, 2], padding=[1, 1, 1, 1], groups=40))
        gated = d * sigmoid(mean(d, [2, 3], keepdims=true))
        output y = conv(gated, w[:24, :40, :1, :1])""",
    "norms": """
        a = conv(x, w[:32, :3], padding=[1, 1, 1, 1])
        b = reshape(layer_norm(reshape(a, [x.shape[0], 8, -1])), a.shape)
        c = conv(silu(b), w[:32, :4], padding=[1, 1, 1, 1], groups=8)
        d = layer_norm(c, axis=[2, 3]) * w[0, :32, :1, :1]
        taps = take(d, constant([[0, 1], [1, 2], [5, 27]], i64), 3)
        p = reduce_window(reduce_sum(taps, 4), "max", [1, 1, 7, 3], [1, 1, 1, 1])
        output y = conv(p, w[:16, :32, :1, :1])""",
    "decoder": """
        a = relu(conv(x, w[:32, :3], padding=[1, 1, 1, 1]))
        b = relu(conv(a, w[:32, :16, :2, :2], strides=[2, 2], groups=2))
        up = relu(conv(b, w[:32, :16, :2, :2], strides=[2, 2], transposed=true))
        output y = conv(concatenate(a, up, axis=1), w[:3, :48], padding=[1, 1, 1, 1])""",
}


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize(("dtype", "batch"), [("f32", "1..2"), ("f16", "1..1")])
def test_layers_keep_their_promises(kiln, target, tmp_path, network, dtype, batch):
    lines = [f"dim B in {batch}", f"input x: {dtype}[B, 3, 20, 28]"]
    lines += [f"input scaled: {dtype}[64, 48, 3, 3]", "w = scaled / 8"]
    lines += [line.strip() for line in NETWORKS[network].splitlines()]
    (tmp_path / "network.kiln").write_text("\n".join(lines) + "\n")
    assert "Passed" in kiln("verify", tmp_path / "network.kiln", "--target", target)
