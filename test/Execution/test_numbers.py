"""The rules of docs/numbers.md, on cases that other compilers have got wrong."""

import numpy as np
import pytest
from programs import BF16, NAMES, assert_close, normal, wide

NAN, INF = np.nan, np.inf


def f32(*values):
    return np.array(values, np.float32)


def i32(*values):
    return np.array(values, np.int32)


def f16(*values):
    return np.array(values, np.float16)


ONE_AND_A_BIT = 1 + 2.0**-12
# Each is an expression, its operands, the right value, and the relative error allowed.
CASES = {
    "row_maximum": ("reduce_max(x, 1)", [f32([NAN, 1], [2, NAN])], [NAN, NAN], 0),
    "relu": ("relu(x)", [f32(NAN, -1)], [NAN, 0], 0),
    "clamp": ("clamp(x, y, 1)", [f32(NAN, 0, 2), f32(0, NAN, 0)], [NAN, NAN, 1], 0),
    "argmax_of_nan": ("argmax(x, 0)", [f32(3, NAN, 9, 1)], 1, 0),
    "argmax_of_a_tie": ("argmax(x, 0)", [f32(*np.isin(range(1000), [7, 900]) * 5)], 7, 0),
    "masked_softmax": ("softmax(x)", [f32(*[-INF] * 5000, 0)], [0] * 5000 + [1], 0),
    "wholly_masked_softmax": ("softmax(x)", [f32(*[-INF] * 100)], [NAN] * 100, 0),
    "scaled_softmax": ("softmax(x * 0.1)", [f32(1e12, 0)], [1, 0], 0),
    "layer_norm": (
        "layer_norm(x)",
        [f32(40000, 40001, 40002, 40003)],
        [-1.341635, -0.447212, 0.447212, 1.341635],
        1e-6,
    ),
    "half_rms_norm": ("rms_norm(x)", [f16(*[10000] * 1024)], [1] * 1024, 0),
    "half_sum": ("reduce_sum(x, 0)", [f16(*[1] * 4096)], 4096, 0),
    "casts": (
        "convert(convert(x, to=bf16), to=f32)",
        [f32(1.00390625, 1.01171875)],
        [1, 1.015625],
        0,
    ),
    "two_products": ("x * z + y * z", [f32(1e20), f32(-1e20), f32(1e10)], [0], 0),
    "log_of_exp": ("log(exp(x))", [f32(89)], [INF], 0),
    "root_of_square": ("sqrt(x * x)", [f32(1e20)], [INF], 0),
    "f64": ("(x + y) - x", [np.array(1.0), np.array(2.0**-40)], 2.0**-40, 0),
    "f32_product": (
        "x @ y",
        [np.eye(256, dtype=np.float32), np.full((256, 256), ONE_AND_A_BIT, np.float32)],
        np.full((256, 256), ONE_AND_A_BIT),
        0,
    ),
    "negative_base": ("pow(x, y)", [f32(-2, -2, -2), f32(3, 2, 0.5)], [-8, 4, NAN], 0),
    "half_power": ("pow(10000, x)", [f16(0, 0.25, 0.5)], [1, 10, 100], 0),
    "tanh": ("tanh(x)", [f32(50, -50, 1e-8)], f32(1, -1, 1e-8), 0),
    "softplus": ("softplus(x)", [f32(250, -12.3392)], [250, 4.37676e-6], 2e-6),
    "index_out_of_range": ("take(x, y)", [f32(10, 20), i32(2)], [20], 0),
    "quotients": (
        "x / y",
        [i32(1, -(2**31), -7), i32(0, -1, 2)],
        [-1, -(2**31), -3],
        0,
    ),
    "remainders": ("x % y", [i32(7, -7, -(2**31)), i32(0, 2, -1)], [7, -1, 0], 0),
    "widened_order": (
        "concatenate(convert(x, to=i64) < 13, convert(x, to=i64) > 2, axis=0)",
        [i32(-5, 3, 13)],
        [1, 1, 0, 0, 1, 1],
        0,
    ),
    "saturation": ("convert(x, to=i8)", [f32(NAN, 1e9, -INF, -1.9)], [0, 127, -128, -1], 0),
    "negative_pad": ("pad(x, [-1], [2])", [f32(1, 2, 3, 4)], [2, 3, 4, 0, 0], 0),
    "empty_sum": ("reduce_sum(x, 1)", [np.zeros((2, 0, 4), np.float32)], np.zeros((2, 4)), 0),
    "empty_product": ("reduce_prod(x, 1)", [np.zeros((2, 0, 4), np.float32)], np.ones((2, 4)), 0),
    "padding_alone": (
        "pad(x, 7, [1, 0], [2, 1])",
        [np.zeros((0, 2), np.float32)],
        np.full((3, 3), 7),
        0,
    ),
    "empty_update": ("dynamic_update_slice(x, y, z)", [f32(1, 2), f32(), i32(1)], [1, 2], 0),
    "reduced_scalar": ("reduce_max(reduce_sum(x, 0), [])", [f32(1, 2, 3)], 6, 0),
}


@pytest.mark.parametrize("constant", [False, True], ids=["inputs", "constants"])
@pytest.mark.parametrize("name", CASES)
def test_edge_cases(run, name, constant):
    expression, operands, expected, error = CASES[name]
    named = dict(zip("xyz", operands, strict=False))
    text = f"output result = {expression}"
    if constant:
        for key, x in named.items():
            value = x.tolist() if x.size else 0
            text = f"{key} = constant({value}, {NAMES[x.dtype]}, {list(x.shape)}); {text}"
    result = run(text, **({} if constant else named))
    assert result.shape == np.shape(expected)
    np.testing.assert_allclose(wide(result), expected, rtol=error)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("length", [1, 31, 33, 1000, 70001])
def test_a_special_value_counts_wherever_it_is(run, length, axis):
    places = [0, length - 1, max(length - 3, 0)] * 2
    x = normal("f32", 6, length)
    x[range(6), places] = [NAN] * 3 + [INF] * 3
    ops = ["reduce_max", "reduce_min", "reduce_sum", "argmax"]
    text = "; ".join(f"output {op}ed = {op}(x, {axis})" for op in ops)
    top, low, total, place = run(text, x=x if axis else x.T.copy())
    assert np.array_equal(top, x.max(1), equal_nan=True)
    assert np.array_equal(low, x.min(1), equal_nan=True)
    assert np.array_equal(total, top, equal_nan=True)
    assert place.tolist() == places


def test_a_product_keeps_infinities_and_the_accuracy_of_every_row(run):
    a, b = normal("f32", 256, 512), normal("f32", 512, 256)
    a[3], a[4], a[5, 100] = a[3] * 1e-30, a[4] * 1e30, INF
    y = run("output y = a @ b", a=a, b=b)
    assert np.array_equal(y[5], INF * b[100])
    y, a = np.delete(y, 5, 0), np.delete(wide(a), 5, 0)
    assert_close(y, a @ wide(b), 8, np.abs(a) @ np.abs(wide(b)))


def test_a_sum_of_very_many_ones_is_exact(run, target):
    count = 2**26 if target == "vulkan" else 2**30
    text = f"output y = reduce_sum(broadcast_in_dim(one, [{count}], []), 0)"
    assert run(text, one=np.array(1, np.float32)) == count


def test_fusion_keeps_each_rounding(run):
    x, y = normal("bf16", 1000), normal("bf16", 1000, seed=1)
    assert np.array_equal(run("output z = (x * y - x) * y", x=x, y=y), (x * y - x) * y)
    assert (x * y).dtype == BF16


def test_a_lone_product_joins_its_sum(run, target):
    if target == "vulkan":
        pytest.skip("Vulkan may round the product of an fma")
    x, y = f32(ONE_AND_A_BIT), f32(-1 - 2.0**-11)
    fused, apart = run("output a = x * x + y; p = x * -x; output b = y - p", x=x, y=y)
    assert (fused[0], apart[0]) == (2.0**-24, 0)


def test_subnormals_are_kept(run, target):
    if target == "vulkan":
        pytest.skip("Vulkan may flush them")
    x = f32(1e-40, 3e-45)
    assert np.array_equal(run("output y = x * 2 - x", x=x), x)


def test_any_number_of_threads_gives_the_same_bits(kiln, target, tmp_path):
    program = tmp_path / "sums.kiln"
    program.write_text(
        "input x: f32[300, 4000]\ninput at: u8[300]\n"
        "moved = scatter(x, at, x, [1], [0], [0], 1)\n"
        "output y = reduce_sum(cumsum(moved, 1) @ transpose(x, [1, 0]), [0, 1])\n"
    )
    results = {kiln("run", program, "--target", target, "--threads", n) for n in (1, 2, 7)}
    assert len(results) == 1


@pytest.mark.parametrize(
    ("large", "expected"),
    [
        ("broadcast_in_dim(one, [524289, 4096], []) + 0", [1, 1, 1, 1]),
        (
            "scatter(constant(0, i8, [524289, 4096]), row, broadcast_in_dim(one, [4096], []), "
            "[0], [0], [0], 0)",
            [0, 0, 1, 1],
        ),
    ],
)
def test_indices_past_two_to_the_31(run, target, large, expected):
    # The loop keeps the large tensor from being fused away, and never runs.
    text = (
        f"x = {large}; n = 0; while n > row:;     n += convert(x[0, 0], to=i64); "
        "output y = concatenate(x[0, :1], x[-2, -1:], x[-1, :1], x[-1, -1:], axis=0); "
        "output total = reduce_sum(convert(x, to=i64), [0, 1]) + n"
    )
    inputs = {"one": np.array(1, np.int8), "row": np.array(524288)}
    try:
        corners, total = run(text, **inputs)
    except AssertionError as refusal:
        assert target == "vulkan" and "cannot allocate" in str(refusal)
        return
    assert corners.tolist() == expected
    assert total == (524289 if expected[0] else 1) * 4096
