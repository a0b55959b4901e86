import json

import numpy as np
import pytest
from programs import DTYPES, normal

DIRECT = ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
FUNCTIONS = {name: getattr(np, name) for name in ["sqrt", "exp", "log", *DIRECT]} | {
    **{f"a{name}": getattr(np, f"arc{name}") for name in DIRECT},
    "rsqrt": lambda z: 1 / np.sqrt(z),
    "sign": lambda z: z / np.abs(z),
    "expm1": np.expm1,
    "log1p": lambda z: np.where(
        np.abs(z) < 1, 2 * np.arctanh(z / (2 + z)), np.log(z + complex(1, -0.0))
    ),
    "abs": np.abs,
}


def complex_normal(dtype, *shape, seed=0):
    return (normal("f64", *shape, 2, seed=seed) @ [1, 1j]).astype(DTYPES[dtype])


def exact(z):
    return z.astype(np.clongdouble)


def roundings(actual, expected, scale=None):
    """The worst error, in units of the type's epsilon times the modulus."""
    limits = np.finfo(actual.dtype)
    scale = np.abs(expected) if scale is None else scale
    kept = (scale > limits.tiny / limits.eps) & (scale < limits.max)
    assert actual.shape == expected.shape
    return (np.abs(actual - expected)[kept] / scale[kept]).max() / limits.eps


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", ["c64", "c128"])
def test_functions_over_the_plane_and_on_the_cuts(run, dtype):
    parts = np.array([0.0, 1e-30, 1e-9, 0.01, 0.3, 0.999, 1, 1.001, 1.57, 3, 30, 88.9, 1e9, 1e30])
    parts = np.concatenate([parts, -parts])
    grid = np.stack(np.meshgrid(parts, parts), -1).view(np.complex128).ravel()
    z = np.concatenate([grid, complex_normal("c128", 3000) * 2]).astype(DTYPES[dtype])
    results = run("; ".join(f"output {name}_z = {name}(z)" for name in FUNCTIONS), z=z)
    errors = {
        name: roundings(result, function(exact(z)))
        for (name, function), result in zip(FUNCTIONS.items(), results, strict=True)
    }
    assert {name: error for name, error in errors.items() if not error <= 6} == {}


@pytest.mark.parametrize("dtype", ["c64", "c128"])
def test_arithmetic(run, dtype):
    a, b = complex_normal(dtype, 500), complex_normal(dtype, 500, seed=1)
    huge = np.array(2.0**100, DTYPES[dtype])
    text = (
        "output p = a * conj(b) - a; output q = (a * huge) / (b * huge); output r = pow(a, b); "
        "output s = reduce_prod(a[:37], 0); output t = select(a == a[3], b, -a)"
    )
    p, q, r, s, t = run(text, a=a, b=b, huge=huge)
    assert roundings(p, exact(a) * exact(b).conj() - a, np.abs(a) * (np.abs(b) + 1)) <= 2
    assert roundings(q, exact(a) / b) <= 4
    growth = 1 + np.abs(b * np.log(a)) if dtype == "c128" else 1 / 4
    assert roundings(r, exact(a) ** b, np.abs(exact(a) ** b) * growth) <= 4
    assert roundings(s[None], exact(a[:37]).prod()[None]) <= 37
    assert np.array_equal(t, np.where(a == a[3], b, -a))


def manifest_of(run):
    (path,) = run.folder.rglob("*.manifest.json")
    return json.loads(path.read_text())


@pytest.mark.parametrize("dtype", ["c64", "c128"])
@pytest.mark.parametrize(("rows", "columns"), [(70, 45), (2, 300)])
def test_a_product_is_one_real_product(run, dtype, rows, columns):
    a, b = complex_normal(dtype, 3, rows, 50), complex_normal(dtype, 3, 50, columns)
    y = run("output y = a @ b", a=a, b=b)
    assert roundings(y, exact(a) @ exact(b), np.abs(a) @ np.abs(b)) <= 8
    ops = [op["op"] for kernel in manifest_of(run)["kernels"] for op in kernel["ops"]]
    assert ops.count("dot_general") == 1


def test_moving_c64_moves_whole_words(run):
    z = complex_normal("c64", 6, 10, 9)
    y = run("output y = pad(transpose(z, [2, 0, 1]), 1j, [1, 0, 0], [0, 0, 0])", z=z)
    assert np.array_equal(y, np.concatenate([np.full((1, 6, 10), 1j), z.transpose(2, 0, 1)]))
    (kernel,) = manifest_of(run)["kernels"]
    assert [tensor["dtype"] for tensor in kernel["outputs"]] == ["u64"]
