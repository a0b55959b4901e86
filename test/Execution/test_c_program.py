"""Compiled objects in C programs: on this processor, and on others under emulation."""

import os
import platform
import subprocess
from pathlib import Path

import numpy as np
import pytest
from generator import generate
from random_programs import Checker, compare, load, prune

ROOT = Path(__file__).parents[2]
TOOLS = {
    "cpu": (["gcc"], []),
    "cpu:x86-64-v2": (["gcc"], ["qemu-x86_64", "-cpu", "Nehalem"]),
    "cpu:aarch64": (["aarch64-linux-gnu-gcc", "-static"], ["qemu-aarch64"]),
}
# Reads a file for each tensor into memory, runs the program, and writes the files back.
RUNNER = r"""
#include "random.h"
#include <stdio.h>
#include <stdlib.h>
int main(int count, char **words) {
  uint64_t arguments[100];
  size_t bytes[100];
  static _Alignas(16) char memory[1 << 26];
  char *next = memory;
  for (int i = 1; i < count; ++i) {
    FILE *file = fopen(words[i], "rb");
    arguments[i] = file ? (uintptr_t)next : strtoull(words[i], NULL, 10);
    bytes[i] = file ? fread(next, 1, memory + sizeof memory - next, file) : 0;
    next += (bytes[i] + 15) / 16 * 16;
  }
  kiln_context *context;
  if (random_create(NULL, &context) || kiln_run(context, arguments + 1))
    return puts(kiln_last_error()), 1;
  for (int i = 1; i < count; ++i)
    if (bytes[i])
      fwrite((void *)(uintptr_t)arguments[i], 1, bytes[i], fopen(words[i], "wb"));
}
"""

pytestmark = pytest.mark.skipif(
    os.environ["KILN_TARGET"] != "cpu" or platform.machine() != "x86_64",
    reason="these choose their own targets, from x86-64",
)


@pytest.fixture(scope="module")
def link(tmp_path_factory):
    """Links a C source with an object and the runtime, and gives the command that runs it."""
    skipped = ("Cuda", "Vulkan", "Library", "Recordings")
    sources = [p for p in (ROOT / "lib/Runtime").glob("*.c") if not p.name.startswith(skipped)]
    runtimes = {}
    for target, (compiler, _) in TOOLS.items():
        folder = tmp_path_factory.mktemp("runtime")
        flags = ["-c", "-D_GNU_SOURCE", "-I", ROOT / "include/kiln/Runtime"]
        subprocess.run([*compiler, *flags, *sources], cwd=folder, check=True)
        runtimes[target] = list(folder.glob("*.o"))

    def run(target, folder, source):
        compiler, emulator = TOOLS[target]
        (folder / "main.c").write_text(source)
        objects = [*folder.glob("*.o"), *runtimes[target]]
        subprocess.run([*compiler, "main.c", *objects, "-o", "main"], cwd=folder, check=True)
        return [*emulator, folder / "main"]

    return run


@pytest.mark.parametrize("target", TOOLS)
def test_the_entry_point_reports_sizes_and_checks(kiln, link, target, tmp_path):
    (tmp_path / "head.kiln").write_text(
        "dim N in 1..100\ninput x: f32[N]\n"
        'x = sort(check(x, x == x, "x has a NaN"), descending=true)\n'
        'output y = dynamic_truncate(x, reduce_sum(convert(x > 0, to=i32), 0), 0, dim="K")\n'
    )
    kiln("compile", tmp_path / "head.kiln", "--target", target, "-o", tmp_path)
    source = r"""
#include "head.h"
#include <math.h>
#include <stdio.h>
int main(void) {
  float x[5] = {-1, 2, -3, 4, 0}, y[5] = {0};
  int64_t k = 0;
  kiln_context *context;
  head_create(NULL, &context);
  printf("%d ", head_run(context, 5, &k, x, y));
  printf("%d %g %g %g\n", (int)k, y[0], y[1], y[2]);
  printf("%d\n", head_run(context, 101, &k, x, y) == KILN_SIZE_OUT_OF_BOUNDS);
  x[4] = NAN;
  printf("%d ", head_run(context, 5, NULL, x, y) == KILN_CHECK_FAILED);
  printf("%s\n", kiln_last_error());
  printf("%d\n", head_run(context, 4, NULL, x, y));
}
"""
    printed = subprocess.check_output(link(target, tmp_path / "cpu", source), text=True)
    assert printed == "0 2 4 2 0\n1\n1 head: x has a NaN\n0\n"


def test_a_portable_object_chooses_what_the_processor_can_run(kiln, link, tmp_path):
    """Small whole numbers make every sum exact, so each variant must give the same."""
    (tmp_path / "gram.kiln").write_text(
        "input x: f32[40, 50]\nh = convert(x, to=bf16)\n"
        "output y = reduce_sum(dot_general(h, h, 1, 1, out=f32) + exp(x[0, 0]), [0, 1])\n"
    )
    kiln("compile", tmp_path / "gram.kiln", "--target", "cpu:x86-64", "-o", tmp_path)
    source = r"""
#include "gram.h"
#include <stdio.h>
int main(int count, char **words) {
  float x[2000], y;
  for (int i = 0; i < 2000; ++i)
    x[i] = i % 3;
  kiln_context *context;
  kiln_status status = gram_create(&(kiln_options){.variant = words[1]}, &context);
  if (status == KILN_UNSUPPORTED_DEVICE)
    return puts(kiln_last_error()), 0;
  gram_run(context, x, &y);
  printf("%s %.0f\n", kiln_variant_name(context), y);
}
"""
    command = link("cpu", tmp_path / "cpu", source)

    def run_on(processor, *variant):
        emulator = ["qemu-x86_64", "-cpu", processor]
        return subprocess.check_output([*emulator, *command, *variant], text=True).strip()

    x = np.arange(2000).reshape(40, 50) % 3
    total = (x @ x.T + 1).sum()
    assert subprocess.check_output(command, text=True).split()[1] == str(total)
    assert run_on("Nehalem") == run_on("SandyBridge") == f"x86-64-v2 {total}"
    assert run_on("Haswell") == f"x86-64-v3 {total}"
    # Without XSAVE, the system does not save the wide registers.
    assert run_on("Haswell,-xsave") == f"x86-64-v2 {total}"
    assert run_on("Penryn").endswith("lacks POPCNT")
    assert run_on("Nehalem", "x86-64-v3").endswith("lacks AVX")
    assert run_on("Haswell", "x86-64-v4-amx").endswith("lacks AVX512F")


SEEDS = [seed for seed in range(100, 125) if "truncate" not in str(generate(seed))]


@pytest.mark.parametrize("target", ["cpu:aarch64", "cpu:x86-64-v2"])
@pytest.mark.parametrize("seed", SEEDS)
def test_random_programs_on_other_processors(kiln, link, tmp_path, seed, target):
    program = prune(generate(seed))
    flags = Checker(os.environ["KILN"], target, tmp_path).reference(program)
    kiln("compile", tmp_path / "random.kiln", "--target", target, *flags[:2], "-o", tmp_path)
    values = {value.name: value for value in program.values}
    expected = {name: load(tmp_path / "expected", name) for name in program.outputs}
    tensors = {name: value.array for name, value in values.items() if value.array is not None}
    tensors |= {f"out_{name}": np.zeros_like(array) for name, array in expected.items()}
    for name, array in tensors.items():
        (tmp_path / name).write_bytes(array.tobytes())
    sizes = [str(size) for size, low, high in program.dims.values() if low < high]
    command = link(target, tmp_path / "cpu", RUNNER)
    subprocess.run([*command, *sizes, *tensors], cwd=tmp_path, check=True)
    for name, array in expected.items():
        actual = np.frombuffer((tmp_path / f"out_{name}").read_bytes(), array.dtype)
        compare(values[name], actual.reshape(array.shape), array)
