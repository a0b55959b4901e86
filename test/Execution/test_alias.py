"""Outputs that overwrite inputs. `kiln run` gives each pair one buffer."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from programs import normal

SCATTER = 'scatter(x, at, new, [0, 1, 3], 2, 2, 1, "replace")'


@pytest.fixture
def run_aliased(kiln, target, tmp_path):
    def run(text, aliases, **inputs):
        (tmp_path / "program.kiln").write_text(text.replace("; ", "\n"))
        flags = [f"--alias={alias}" for alias in aliases]
        kiln("compile", tmp_path / "program.kiln", "-o", tmp_path, "--target", target, *flags)
        arguments = [tmp_path, "--target", target]
        for name, array in inputs.items():
            np.save(tmp_path / f"{name}.npy", array)
            arguments += ["--input", f"{name}={tmp_path / name}.npy"]
        kiln("verify", *arguments)
        kiln("run", *arguments, "-o", tmp_path / "results")
        return {file.stem: np.load(file) for file in tmp_path.glob("results/*")}

    return run


def kernels_in(folder):
    [manifest] = folder.glob("*/*.manifest.json")
    return json.loads(manifest.read_text())["kernels"]


@pytest.mark.parametrize("reads_old", [False, True])
def test_scatter_into_a_cache(run_aliased, tmp_path, reads_old):
    x, new = normal("f32", 2, 3, 500, 8), normal("f32", 2, 3, 5, 8)
    results = run_aliased(
        "dim S in 1..9; input x: f32[2, 3, 500, 8]; input new: f32[2, 3, S, 8]; input at: i64[S]; "
        f"output y = {SCATTER}; output top = reduce_max({'y - x' if reads_old else 'y'}, 2)",
        ["y=x"],
        x=x,
        new=new,
        at=np.array([7, 499, 500, 7, -1]),
    )
    expected = x.copy()
    expected[:, :, [499, 7]] = new[:, :, [1, 3]]
    np.testing.assert_array_equal(results["y"], expected)
    np.testing.assert_array_equal(results["top"], (expected - x * reads_old).max(2))
    if not reads_old:
        writers = [kernel for kernel in kernels_in(tmp_path) if "500" in str(kernel["outputs"])]
        assert not writers, "the cache is copied"


@pytest.mark.parametrize("start", [-2, 3, 100])
def test_dynamic_update_slice(run_aliased, start):
    x, new = normal("f16", 3, 10, 6), normal("f16", 3, 2, 6)
    results = run_aliased(
        "input x: f16[3, 10, 6]; input new: f16[3, 2, 6]; input at: i32[3]; "
        "output y = dynamic_update_slice(x, new, at)",
        ["y=x"],
        x=x,
        new=new,
        at=np.array([1, start, 1], np.int32),
    )
    first = np.clip(start, 0, 8)
    x[:, first : first + 2] = new
    np.testing.assert_array_equal(results["y"], x)


def test_inputs_are_read_before_they_are_overwritten(run_aliased):
    a, b, c = (normal("i32", 70, 70, seed=seed) for seed in range(3))
    results = run_aliased(
        "input a: i32[70, 70]; input b: i32[70, 70]; input c: i32[70, 70]; "
        "output new_a = b; output new_b = a; output new_c = transpose(c, [1, 0]) + a",
        ["new_*=*"],
        a=a,
        b=b,
        c=c,
    )
    for name, expected in {"new_a": b, "new_b": a, "new_c": c.T + a}.items():
        np.testing.assert_array_equal(results[name], expected)


def test_gpt2_example_keeps_its_caches_between_calls(kiln, target, tmp_path, pytestconfig):
    """The stand-in model's next token is the sum of all the tokens in its cache."""
    (tmp_path / "gpt2.kiln").write_text(
        "dim S in 1..256\ninput ids: i64[1, S]\ninput at: i64[S]\n"
        "input x: f32[1, 12, 256, 64]\ninput values: f32[1, 12, 256, 64]\n"
        "new = broadcast_in_dim(convert(ids, f32), [1, 12, S, 64], [0, 2])\n"
        f"keys = {SCATTER}\n"
        "output logits = -abs(iota(f32, [50257]) - reduce_sum(keys[0, 5, :, 9], 0))\n"
        "output new_x = keys\noutput new_values = values\n"
    )
    (tmp_path / "merges.txt").write_text("#version: 0.2\nĠ t\nh e\n", encoding="utf-8")
    kiln("compile", tmp_path / "gpt2.kiln", "--alias=new_*=*", "-o", tmp_path, "--target", target)
    [compiled] = tmp_path.glob("*/gpt2.o")
    root = pytestconfig.rootpath
    runtime = Path(os.environ["KILN"]).parents[1] / "lib/libkiln_runtime.a"
    includes = ["-I", compiled.parent, "-I", root / "include/kiln/Runtime"]
    sources = [root / "examples/gpt2/generate.c", compiled, runtime]
    subprocess.run(["cc", "-DLAYERS=1", *includes, *sources, "-pthread"], cwd=tmp_path, check=True)
    # The tokens are 64 and 0, then 64, 128 and 256.
    printed = subprocess.check_output(["./a.out", "none", "merges.txt", "a!", "3"], cwd=tmp_path)
    assert printed == b"a!a\xc4 t\n"
