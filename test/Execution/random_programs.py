"""Compares a target with the reference on random programs, and shrinks each failure.

python test/Execution/random_programs.py build/bin/kiln --target vulkan --seeds 0 2000
"""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from generator import Program, generate, names_in, spell
from programs import BF16, EPSILON


class Mismatch(Exception):
    pass


def call(*command, quiet=True):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300)
    if done.returncode or done.stderr or (quiet and done.stdout):
        raise Mismatch(f"{command[1]} gave {done.returncode}: {(done.stderr + done.stdout)[:600]}")


def load(folder, name):
    array = np.load(folder / f"out_{name}.npy")
    return array.view(BF16) if array.dtype.kind == "V" else array


def compare(value, actual, expected):
    if actual.shape != expected.shape:
        raise Mismatch(f"{value} has shape {actual.shape}, not {expected.shape}")
    equal = (actual == expected) | ((actual != actual) & (expected != expected))
    if value.inexact:
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
        smallest = 2.0**-24 if value.dtype == "f16" else 2.0**-126
        # A layer's sums are taken in f32 or f64, where their roundings add up.
        steps = 64 if value.scale and value.dtype in ["f32", "f64"] else 8
        bound = steps * EPSILON[value.dtype] * (np.abs(expected) + value.scale) + smallest
        equal |= np.abs(actual - expected) <= bound
    if not equal.all():
        at = tuple(map(int, np.argwhere(~equal)[0]))
        raise Mismatch(f"{value}{list(at)} is {actual[at]}, not {expected[at]}")


class Checker:
    def __init__(self, kiln, target, folder, verifies=False):
        self.kiln, self.target, self.folder, self.verifies = kiln, target, folder, verifies

    def reference(self, program):
        """Writes the program and its inputs, and gives the flags that name those."""
        (self.folder / "random.kiln").write_text(str(program))
        flags = ["--fp-contract", "off"]
        for value in program.values:
            if value.array is not None:
                np.save(self.folder / f"{value}.npy", value.array)
                flags += ["--input", f"{value}={self.folder / value.name}.npy"]
        for name, (size, low, high) in program.dims.items():
            flags += ["--dim", f"{name}={size}"] * (low < high)
        source = self.folder / "random.kiln"
        call(
            self.kiln,
            "run",
            source,
            "--target",
            "reference",
            *flags,
            "-o",
            self.folder / "expected",
        )
        return flags

    def fault(self, program):
        """What goes wrong with the program, if anything does."""
        folder, target = self.folder, ["--target", self.target]
        try:
            flags = self.reference(program)
            source = folder / "random.kiln"
            call(self.kiln, "compile", source, "-q", *target, *flags[:2], "-o", folder)
            call(self.kiln, "run", folder, *target, *flags[2:], "-o", folder / "actual")
            for value in program.values:
                if value.name in program.outputs:
                    with np.errstate(all="ignore"):
                        compare(value, *(load(folder / n, value) for n in ["actual", "expected"]))
            if self.verifies:
                call(self.kiln, "verify", folder, *target, quiet=False)
        except (Mismatch, subprocess.TimeoutExpired) as mismatch:
            return str(mismatch)
        return None

    def simpler(self, program):
        """Programs with fewer outputs, with an input in place of an op, or with a dim fixed."""
        names = [value.name for value in program.values if value.array is None]
        if len(program.outputs) > 1 or len(names) > 1:
            for name in names:
                if [name] != program.outputs:
                    yield replace(program, outputs=[name])
        for name in program.outputs[: len(program.outputs) * (len(program.outputs) > 2)]:
            yield replace(program, outputs=[other for other in program.outputs if other != name])
        for number, value in reversed(list(enumerate(program.values))):
            if value.array is not None or value.name in program.outputs:
                continue
            if any(extent.text.startswith(f"{value}.") for extent in value.shape):
                continue
            self.reference(replace(program, outputs=[value.name]))
            given = replace(
                value,
                text=f"input {value}: {value.dtype}{spell(value.shape)}",
                array=load(self.folder / "expected", value),
            )
            values = [*program.values[:number], given, *program.values[number + 1 :]]
            yield replace(program, values=values)
        for name, (size, low, high) in program.dims.items():
            if low < high:
                yield replace(program, dims=program.dims | {name: (size, size, size)})

    def shrink(self, program):
        program = prune(program)
        for candidate in map(prune, self.simpler(program)):
            if weigh(candidate) < weigh(program) and self.fault(candidate):
                return self.shrink(candidate)
        return program

    def report(self, seed):
        """The smallest failing form of a seed's program, with its fault; None if it has none."""
        program = prune(generate(seed))
        fault = self.fault(program)
        if fault and "run gave 1: " + str(self.folder) not in fault:
            program = self.shrink(program)
            fault = self.fault(program)
        sizes = {name: size for name, (size, _, _) in program.dims.items()}
        return fault and f"seed {seed}, sizes {sizes}: {fault}\n{program}"


def weigh(program):
    ops = sum(value.array is None for value in program.values)
    return ops, len(program.outputs), sum(low < high for _, low, high in program.dims.values())


def prune(program):
    needed, values = set(program.outputs), []
    for value in reversed(program.values):
        if value.name in needed:
            needed |= names_in(value.text)
            values.insert(0, value)
    dims = {name: dim for name, dim in program.dims.items() if name in needed}
    return Program(dims, values, program.outputs)


def check(arguments, seeds):
    """Reports on each of the seeds that fails, or on all if they only fail together."""
    with tempfile.TemporaryDirectory() as name:
        checker = Checker(arguments.kiln, arguments.target, Path(name), arguments.verify)
        if len(seeds) == 1:
            return list(filter(None, [checker.report(seeds[0])]))
        fault = checker.fault(prune(generate(*seeds)))
    if not fault:
        return []
    print(f"narrowing down {seeds}: {fault}", file=sys.stderr, flush=True)
    half = len(seeds) // 2
    reports = check(arguments, seeds[:half]) + check(arguments, seeds[half:])
    return reports or [f"{seeds} together: {fault}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kiln")
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 1000], metavar=("FIRST", "END"))
    parser.add_argument("--verify", action="store_true", help="also runs kiln verify on each")
    parser.add_argument("--batch", type=int, default=1, help="programs that share one compilation")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    seeds, failed = range(*arguments.seeds), 0
    batches = [seeds[at : at + arguments.batch] for at in range(0, len(seeds), arguments.batch)]
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for report in chain.from_iterable(pool.map(partial(check, arguments), batches)):
            print(report, flush=True)
            failed += 1
    print(f"{len(seeds) - failed} passed, {failed} failed")
    return failed > 0


if __name__ == "__main__":
    sys.exit(main())
