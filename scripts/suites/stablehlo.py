"""The `testdata` and interpreter tests of openxla/stablehlo.

A test is a function of constants that ends in checks. Each becomes a `main` whose arguments are
those constants, so that kernels do the work, and whose results are the values to be checked.
"""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from .cases import Array, Case, Kiln, settle
from .literals import LITERAL, parse_literal

VALUE = r"%[\w#]+"
CONSTANT = rf"({VALUE}) = stablehlo\.constant ({LITERAL})"
# The closing brace of a function is as far indented as its first line.
FUNCTION = r"(?ms)^( *)func\.func (?:\w+ )?@([^(]+)\([^\n]*\{\n(.*?)^\1\}$"


@dataclass
class Check:
    value: str
    literal: str
    # Both are zero for equality.
    steps: int = 0
    distance: float = 0


@dataclass
class Test:
    body: str
    # The literal for each value that becomes an argument.
    inputs: dict[str, str]
    checks: list[Check]
    helpers: str

    def text(self) -> str:
        def types(literals: list[str]) -> list[str]:
            return [literal.rpartition(":")[2].strip() for literal in literals]

        arguments = zip(self.inputs, types(list(self.inputs.values())), strict=True)
        results = ", ".join(types([check.literal for check in self.checks]))
        return (
            f"func.func @main({', '.join(map(': '.join, arguments))}) -> ({results}) {{\n"
            + re.sub(r"(?m)^ *(func\.)?return\b.*\s*\Z", "", self.body)
            + f"return {', '.join(check.value for check in self.checks)} : {results}\n}}\n"
            + self.helpers
        )


def read_testdata(text: str) -> Test:
    """`main` calls `inputs` and `expected`, which return constants."""
    functions = {found[2]: found for found in re.finditer(FUNCTION, text)}
    body = functions.pop("main")[3]
    literals: dict[str, dict[str, str]] = {"inputs": {}, "expected": {}}
    for name in literals.keys() & functions.keys():
        source = functions.pop(name)[3]
        constants = dict(re.findall(CONSTANT, source))
        call = re.search(rf" *(%\w+)(:\d+)? = call @{name}\(.*\n", body)
        assert call
        body = body.replace(call[0], "")
        for position, value in enumerate(re.findall(VALUE, source.rpartition("return")[2])):
            old = call[1] + (f"#{position}" if call[2] else "")
            body = re.sub(rf"{old}\b", f"%{name}{position}", body)
            literals[name][f"%{name}{position}"] = constants[value]
    pattern = rf" *stablehlo\.custom_call @check\.expect_(\w+)\(({VALUE}), ({VALUE})\).*\n"
    checks = [
        Check(value, literals["expected"][wanted], 3 * (how == "close"), 1e-3 * ("almost" in how))
        for how, value, wanted in re.findall(pattern, body)
    ]
    helpers = "\n".join(found[0] for found in functions.values())
    return Test(re.sub(pattern, "", body), literals["inputs"], checks, helpers)


def read_interpreter_tests(text: str) -> dict[str, Test]:
    """Those that check against literals, and that need no processes or harness of their own."""
    pattern = (
        rf" *check\.expect_(\w*)eq_const ({VALUE}),\s*({LITERAL})(?:\W*tolerance = ([^\s}}]+))?.*\n"
    )
    tests = {}
    for chunk in re.sub(r"(?m)^ *//(?! -----).*\n", "", text).split("// -----"):
        functions = list(re.finditer(FUNCTION, chunk))
        helpers = "\n".join(found[0] for found in functions if "check." not in found[0])
        for indent, name, body in (found.groups() for found in functions):
            checks = [
                Check(value, literal, 0, float(tolerance or 1e-4) if almost else 0)
                for almost, value, literal, tolerance in re.findall(pattern, body)
            ]
            outermost = rf"(?m)^{indent}  {CONSTANT}"
            rest = re.sub(outermost, "", re.sub(pattern, "", body))
            if checks and not re.search(r"check\.|interpreter\.", rest):
                tests[name] = Test(rest, dict(re.findall(outermost, body)), checks, helpers)
    return tests


def count_steps(a: Array, b: Array) -> Array:
    """The distance between floats, in units in the last place."""

    def ordered(floats: Array) -> Array:
        bits = floats.view(f"i{floats.itemsize}")
        return np.where(bits < 0, -(bits & np.iinfo(bits.dtype).max), bits).astype(object)

    return np.asarray(abs(ordered(a) - ordered(b)))


def agrees(actual: Array, expected: Array, check: Check) -> Array:
    if actual.dtype.kind == "c":
        return agrees(actual.real, expected.real, check) & agrees(actual.imag, expected.imag, check)
    if actual.dtype.kind in "biu":
        return np.asarray(actual == expected)
    a, b = actual.astype(np.float64), expected.astype(np.float64)
    near = (abs(a - b) <= check.distance) | (count_steps(actual, expected) <= check.steps)
    return np.where(np.isfinite(a) & np.isfinite(b), near, (a == b) | (np.isnan(a) & np.isnan(b)))


def run_test(test: Test, kiln: Kiln, folder: Path) -> tuple[str, str]:
    (source := folder / "test.mlir").write_text(test.text())
    inputs = {f"arg{i}": parse_literal(text) for i, text in enumerate(test.inputs.values())}
    flags: list[str] = []
    outputs = kiln.run(source, folder, inputs, flags)
    names = [f"result_{i}" for i in range(len(test.checks))] if test.checks[1:] else ["result"]
    comparisons = [
        (outputs[name], parse_literal(check.literal), partial(agrees, check=check))
        for name, check in zip(names, test.checks, strict=True)
    ]
    return settle(comparisons, partial(kiln.call, "verify", source, folder, inputs, flags))


def run_file(file: Path, kiln: Kiln, folder: Path) -> tuple[str, str]:
    return run_test(read_testdata(file.read_text()), kiln, folder)


def load_cases(folder: Path) -> list[Case]:
    cases = []
    for file in sorted(folder.rglob("*.mlir")):
        name = str(file.relative_to(folder).with_suffix(""))
        if "testdata" in file.resolve().parts:
            family = re.split(r"_(?:b?float|u?int\d|bool|complex\d|$)", file.stem)[0]
            cases.append(Case(name, family, partial(run_file, file)))
        else:
            for function, test in read_interpreter_tests(file.read_text()).items():
                cases.append(Case(f"{name}:{function}", file.stem, partial(run_test, test)))
    return cases
