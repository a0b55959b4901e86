"""What StableHLO's suite leaves out: dims, names, and the functions that Kiln composes."""

import math
from statistics import NormalDist

import gmpy2
import numpy as np
import pytest
from programs import DTYPES, assert_close, normal


@pytest.fixture
def run_module(kiln, target, tmp_path):
    def run(text, *flags, **inputs):
        (tmp_path / "module.mlir").write_text(text)
        for name, array in inputs.items():
            np.save(tmp_path / f"{name}.npy", array)
            flags += ("--input", f"{name}={tmp_path / name}.npy")
        results = tmp_path / "results"
        kiln("run", tmp_path / "module.mlir", "--target", target, "-o", results, *flags)
        return {file.stem: np.load(file) for file in results.iterdir()}

    return run


def test_monte_carlo_example_draws_the_paths_of_jax(run_module, pytestconfig):
    text = (pytestconfig.rootpath / "examples/monte_carlo/asian_option.mlir").read_text()
    values = {"spot": np.float32(100), "strike": np.float32(100), "volatility": np.float32(0.2)}
    results = run_module(text, seed=np.uint32(1), **values)
    assert results["result_price"] == pytest.approx(5.3229647, rel=1e-5)
    assert results["result_error"] == pytest.approx(0.06015737, rel=1e-5)


def test_dims_have_the_names_of_jax_export(run_module):
    x, i = normal("f32", 3, 4), np.array([3, 0, 2], np.int32)
    results = run_module(
        """func.func @main(%x: tensor<?x4xf32> loc("p['x']"), %i: tensor<?xi32>)
            -> (tensor<?xf32> {jax.result_info = "result['flat']"}, tensor<?xf32>) {
          %b = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x4xf32>) -> tensor<i32>
          %c = stablehlo.get_dimension_size %i, dim = 0 : (tensor<?xi32>) -> tensor<i32>
          %same = stablehlo.compare EQ, %b, %c, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
          stablehlo.custom_call @shape_assertion(%same) {error_message =
            "Using args[0]['x'].shape = (b, 4),args[1].shape = (b,)."} : (tensor<i1>) -> ()
          %four = stablehlo.constant dense<4> : tensor<i32>
          %count = stablehlo.multiply %b, %four : tensor<i32>
          %shape = stablehlo.reshape %count : (tensor<i32>) -> tensor<1xi32>
          %flat = stablehlo.dynamic_reshape %x, %shape
            : (tensor<?x4xf32>, tensor<1xi32>) -> tensor<?xf32>
          %picked = "stablehlo.gather"(%x, %i) <{dimension_numbers = #stablehlo.gather<
            collapsed_slice_dims = [1], operand_batching_dims = [0], start_index_map = [1],
            start_indices_batching_dims = [0], index_vector_dim = 1>,
            slice_sizes = array<i64: 1, 1>}> : (tensor<?x4xf32>, tensor<?xi32>) -> tensor<?xf32>
          return %flat, %picked : tensor<?xf32>, tensor<?xf32>
        }""",
        "--dim=b=1..8",
        p_x=x,
        arg1=i,
    )
    np.testing.assert_array_equal(results["result_flat"], x.ravel())
    np.testing.assert_array_equal(results["result_1"], x[np.arange(3), i])


@pytest.mark.parametrize("length", [0, 1, 13, 1000])
def test_any_combiner_keeps_the_order_of_its_elements(run_module, length):
    """Each pair stands for x -> a * x + b, and composing those does not commute."""
    a, b = normal("i32", length) | 1, normal("i32", length, seed=1)
    vector, scalar = f"tensor<{length}xi32>", "tensor<i32>"
    results = run_module(
        f"""func.func @main(%a: {vector}, %b: {vector}) -> {scalar} {{
          %one = stablehlo.constant dense<1> : {scalar}
          %zero = stablehlo.constant dense<0> : {scalar}
          %r:2 = stablehlo.reduce(%a init: %one), (%b init: %zero) across dimensions = [0]
            : ({vector}, {vector}, {scalar}, {scalar}) -> ({scalar}, {scalar})
          reducer(%a0: {scalar}, %a1: {scalar}) (%b0: {scalar}, %b1: {scalar}) {{
            %0 = stablehlo.multiply %a0, %a1 : {scalar}
            %1 = stablehlo.multiply %b0, %a1 : {scalar}
            %2 = stablehlo.add %1, %b1 : {scalar}
            stablehlo.return %0, %2 : {scalar}, {scalar}
          }}
          return %r#1 : {scalar}
        }}""",
        arg0=a,
        arg1=b,
    )
    expected = 0
    for factor, term in zip(a.tolist(), b.tolist(), strict=True):
        expected = (expected * factor + term) % 2**32
    assert results["result"].view(np.uint32) == expected


def inverse_erf(x):
    if abs(x) < 1e-3:
        u = x * math.sqrt(math.pi) / 2
        return u + u**3 / 3 + 7 * u**5 / 30
    return math.copysign(NormalDist().inv_cdf((1 - abs(x)) / 2), x) / math.sqrt(2)


@pytest.mark.parametrize("dtype", ["f32", "f64"])
@pytest.mark.parametrize("op", ["chlo.erfc", "chlo.erf_inv", "stablehlo.cbrt"])
def test_composed_functions_keep_their_relative_accuracy(run_module, op, dtype):
    single = dtype == "f32"
    near_one = 1 - 0.5 ** np.arange(1, 24 if single else 53)
    function, x = {
        "chlo.erfc": (math.erfc, np.linspace(-6, 9 if single else 26, 2000)),
        "chlo.erf_inv": (inverse_erf, np.r_[np.arange(-999, 1000) / 1024, near_one, 1e-20]),
        "stablehlo.cbrt": (math.cbrt, np.r_[np.geomspace(1e-37, 1e37, 2000), 0, -27]),
    }[op]
    x = x.astype(DTYPES[dtype])
    tensor = f"tensor<{x.size}x{dtype}>"
    results = run_module(
        f"""func.func @main(%x: {tensor}) -> {tensor} {{
          %y = "{op}"(%x) : ({tensor}) -> {tensor}
          return %y : {tensor}
        }}""",
        arg0=x,
    )
    assert_close(results["result"], np.array([function(value) for value in x.tolist()]), 6)


def run_op(run_module, op, x, result=None):
    names = {"float32": "f32", "float64": "f64", "complex64": "complex<f32>"}
    given, made = (
        f"tensor<{'x'.join([*map(str, a.shape), names[a.dtype.name]])}>"
        for a in (x, x if result is None else result)
    )
    text = f"""func.func @main(%x: {given}) -> {made} {{
        %y = {op} : ({given}) -> {made}
        return %y : {made}
    }}"""
    return run_module(text, arg0=x)["result"]


@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_gamma_functions(run_module, dtype):
    x = np.concatenate([normal(dtype, 300) * 5, np.exp(normal(dtype, 100) * 8)])
    for op, function in [
        ("chlo.lgamma %x", lambda v: gmpy2.lgamma(v)[0]),
        ("stablehlo.custom_call @cpu_digamma_ffi(%x)", gmpy2.digamma),
    ]:
        expected = np.array([float(function(v)) for v in x.tolist()])
        assert_close(run_op(run_module, op, x), expected, 8, np.abs(expected) + 4)


def test_powers_of_two_are_exact(run_module):
    x = np.arange(-120, 120, dtype=np.float32)
    accuracy = "#stablehlo.result_accuracy<mode = #stablehlo.result_accuracy_mode<HIGHEST>>"
    y = run_op(run_module, f"stablehlo.exp2 %x {{result_accuracy = {accuracy}}}", x)
    assert np.array_equal(y, 2.0 ** x.astype(float))
    assert np.array_equal(run_op(run_module, "stablehlo.log2 %x", y), x)


@pytest.mark.parametrize("length", [(67,), (400,), (6, 15), (16384,)])
def test_fourier_transforms(run_module, length):
    x, axes = normal("f32", 2, *length), range(-len(length), 0)
    spectrum = np.fft.rfftn(x, axes=axes)
    for kind, given, expected in [("RFFT", x, spectrum), ("IRFFT", spectrum, x)]:
        op = f"stablehlo.fft %x, type = {kind}, length = {list(length)}"
        error = run_op(run_module, op, given, expected) - expected
        assert np.linalg.norm(error) <= 1e-6 * np.linalg.norm(expected)


@pytest.mark.parametrize("side", [3, 12])
def test_lapack_calls_of_jax_factor_and_solve(run_module, side):
    a, b = normal("f32", 2, side, side), normal("f32", 2, side, 4)
    positive = a @ a.mT + np.eye(side, dtype=np.float32)
    square, right = f"tensor<2x{side}x{side}xf32>", f"tensor<2x{side}x4xf32>"
    order, info = f"tensor<2x{side}xi32>", "tensor<2xi32>"
    results = run_module(
        f"""func.func @main(%a: {square}, %p: {square}, %b: {right})
            -> ({square}, {right}, {square}, {order}) {{
          %l:2 = stablehlo.custom_call @lapack_spotrf_ffi(%p) {{
            mhlo.backend_config = {{uplo = 76 : ui8}}}} : ({square}) -> ({square}, {info})
          %x = stablehlo.custom_call @lapack_strsm_ffi(%l#0, %b) {{mhlo.backend_config = {{
            diag = 78 : ui8, side = 76 : ui8, trans_x = 84 : ui8, uplo = 76 : ui8}}}}
            : ({square}, {right}) -> {right}
          %lu:3 = stablehlo.custom_call @lapack_sgetrf_ffi(%a)
            : ({square}) -> ({square}, {order}, {info})
          return %l#0, %x, %lu#0, %lu#1 : {square}, {right}, {square}, {order}
        }}""",
        arg0=a,
        arg1=positive,
        arg2=b,
    )
    factor, x, both, pivots = (results[f"result_{i}"] for i in range(4))
    np.testing.assert_allclose(np.tril(factor), np.linalg.cholesky(positive), atol=1e-5)
    np.testing.assert_allclose(np.tril(factor).mT @ x, b, atol=1e-5)
    for (batch, row), pivot in np.ndenumerate(pivots - 1):
        a[batch, [row, pivot]] = a[batch, [pivot, row]]
    np.testing.assert_allclose((np.tril(both, -1) + np.eye(side)) @ np.triu(both), a, atol=1e-5)
    assert abs(np.tril(both, -1)).max() <= 1
