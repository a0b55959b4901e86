"""Vulkan's variants: which ones an object holds, which one runs, and that each is right."""

import json
import os
import subprocess
from functools import cache

import numpy as np
import pytest
import test_contract
from programs import DTYPES, assert_close, normal, wide
from safetensors.numpy import save_file

# The matrices of NVIDIA and AMD, and those of lavapipe since Mesa 26.
ALL = "vulkan:baseline+f16+matrix8x8x8s8+matrix+matrix_bf16"
PRODUCT = "input a: {0}[40, 48]\ninput b: {0}[48, 24]\noutput y = a @ b\n"


@cache
def call(*arguments, text=None):
    command = [os.environ["KILN"], *map(str, arguments)]
    return subprocess.run(command, input=text, capture_output=True, text=True)


def list_variants(text, target="vulkan"):
    done = call("compile", "-", "--target", target, "--emit", "manifest", text=text)
    manifest = json.loads(done.stdout)
    return {each["variant"]: each for each in [manifest, *manifest["faster_variants"]]}


def can_run(variant):
    done = call("run", "-", "--target", f"vulkan:{variant}", text=PRODUCT.format("f16"))
    assert done.returncode == 0 or " lacks" in done.stderr, done.stderr
    return done.returncode == 0


@pytest.mark.parametrize(
    ("dtype", "strategies"),
    [
        ("f32", {"baseline": "F32"}),
        ("f16", {"baseline": "Bf16WidenedToF32", "f16": "F16Native", "matrix": "F16Native"}),
        ("bf16", {"baseline": "Bf16WidenedToF32", "matrix_bf16": "Bf16Native"}),
    ],
)
def test_an_object_holds_the_variants_that_can_gain(dtype, strategies):
    variants = list_variants(PRODUCT.format(dtype))
    kernels = {name: each["kernels"][-1] for name, each in variants.items()}
    assert {name: kernel["dtype_strategy"] for name, kernel in kernels.items()} == strategies
    assert all(kernel["tolerance"] for kernel in kernels.values())
    assert "subgroup_size" not in variants["baseline"]["needs"]
    for name in variants.keys() - {"baseline", "f16"}:
        assert variants[name]["needs"]["subgroup_size"] == 32
        assert variants[name]["needs"]["matrix_shape"] == [16, 16, 16]


def test_the_fastest_runs_unless_another_is_forced(kiln, tmp_path):
    """Each variant has its own layout of the weights, in one file."""
    x, w = normal("f16", 40, 48), normal("f16", 48, 20, seed=1)
    save_file({"w": w}, tmp_path / "w.safetensors")
    np.save(tmp_path / "x.npy", x)
    text = 'input x: f16[40, 48]\nweight w: f16[48, 20] from "w.safetensors" key "w"\n'
    (tmp_path / "p.kiln").write_text(text + "output y = x @ w\n")
    kiln("compile", tmp_path / "p.kiln", "--target", ALL, "-o", tmp_path)
    folder, flags = tmp_path / "vulkan", ["--input", f"x={tmp_path}/x.npy", "-o", tmp_path]

    names = ["matrix", "matrix8x8x8s8", "f16", "baseline"]
    report = json.loads(kiln("verify", folder, "--json"))
    verified = [each["variant"] for each in [report, *report["slower_variants"]]]
    assert verified == [name for name in names if can_run(name)]
    for name in names:
        done = call("run", folder, "--variant", name, *flags)
        if name in verified:
            assert done.returncode == 0, done.stderr
            assert_close(np.load(tmp_path / "y.npy"), wide(x) @ wide(w), 1, abs(x) @ abs(w))
            (tmp_path / "y.npy").unlink()
        else:
            assert done.returncode == 1
            assert report["skipped_variants"][name] in done.stderr
    unknown = call("run", folder, "--variant", "fast")
    assert "p has no variant 'fast', only " + ", ".join(names) in unknown.stderr


@pytest.mark.parametrize("variant", ["baseline", "f16", "matrix8x8x8s8", "matrix"])
def test_every_f16_converts_exactly(run, variant):
    if not can_run(variant):
        pytest.skip("the device lacks this variant")
    run.target = f"vulkan:{variant}"
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        # Each value, the ties between them, and the neighbours of those.
        exact = halves.astype(np.float32)
        ties = ((wide(halves) + wide(np.roll(halves, 1))) / 2).astype(np.float32)
        singles = np.concatenate([exact, ties, ties * 1.0000002, ties * 0.9999999, exact * 3])
        expected = [exact, singles.astype(np.float16), singles.astype(np.float16).astype("f4")]
    text = (
        "output a = convert(h, to=f32); output b = convert(s, to=f16); "
        "output c = convert(convert(s, to=f16), to=f32)"
    )
    for actual, wanted in zip(run(text, h=halves, s=singles), expected, strict=True):
        np.testing.assert_array_equal(actual, wanted)
        assert np.array_equal(np.signbit(actual[wanted == 0]), np.signbit(wanted[wanted == 0]))


@pytest.mark.parametrize(
    ("size", "variant"), [(4, "baseline"), (8, "baseline"), (16, "baseline"), (8, "matrix8x8x8s8")]
)
def test_reductions_suit_any_subgroups(run, monkeypatch, size, variant):
    """lavapipe's subgroups are as wide as its vectors."""
    if not can_run(variant):
        pytest.skip("the device lacks this variant")
    monkeypatch.setenv("LP_NATIVE_VECTOR_WIDTH", str(32 * size))
    monkeypatch.setenv("MESA_SHADER_CACHE_DISABLE", "true")
    run.target = f"vulkan:{variant}"
    rng = np.random.default_rng(size)
    rows = {f"x{n}": rng.integers(-99, 99, (5, n)).astype(DTYPES["f32"]) for n in (30, 300, 5000)}
    text = "; ".join(
        f"output s{x} = reduce_sum({x}, 1); output a{x} = argmax({x}, 1)" for x in rows
    )
    results = run(text, **rows)
    for x, total, place in zip(rows.values(), results[::2], results[1::2], strict=True):
        assert np.array_equal(total, x.sum(1))
        assert np.array_equal(place, x.argmax(1))


# No default variant has lavapipe's matrices. It compiles them slowly, so the cases are few.
MATRIX_CASES = {
    "ragged": ("test_shapes", "f16", 37, 129, 50),
    "split": ("test_shapes", "f16", 20, 9000, 24),
    "batched": ("test_batches_through_views", "f16"),
    "dynamic": ("test_every_size_at_run_time", "f16"),
    "convolution": ("test_convolution", "f16", (2, 40, 9, 8), (24, 3, 3), 1, (1, 1), 1),
    "pieces": ("test_f32_keeps_its_accuracy_on_any_data", "extreme"),
}


@pytest.mark.parametrize("case", MATRIX_CASES)
def test_products_on_lavapipes_matrices(run, case):
    if not can_run("matrix8x8x8s8"):
        pytest.skip("the device lacks this variant")
    run.target = "vulkan:matrix8x8x8s8"
    name, *arguments = MATRIX_CASES[case]
    getattr(test_contract, name)(run, *arguments)


def test_a_missing_feature_is_named():
    done = call("run", "-", "--target", "vulkan:matrix16x8x8s64", text=PRODUCT.format("f16"))
    assert done.returncode == 1
    assert any(f"needs {what}" in done.stderr for what in ["cooperativeMatrix", "subgroups of 64"])


def test_the_baseline_keeps_to_the_limits_of_small_devices():
    text = (
        "input a: f64[1000, 1000]\ninput x: f32[64, 100000]\noutput y = a @ a\n"
        "output z = softmax(x, axis=1)\noutput t = transpose(x, [1, 0])\noutput s = sort(a)\n"
    )
    launches = [kernel["launch"] for kernel in list_variants(text)["baseline"]["kernels"]]
    assert max(launch["threads"] for launch in launches) <= 256
    assert max(launch["shared_bytes"] for launch in launches) <= 16384
