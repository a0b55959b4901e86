"""What the suites share: running a case, and reporting on many."""

import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
BF16 = np.dtype(ml_dtypes.bfloat16)
PASSED, IN_BOUND, FAILED, SKIPPED = "passed", "in bound", "failed", "skipped"


class RefusedError(Exception):
    """Kiln named something that it does not support."""


class WrongError(Exception):
    """A wrong value, a crash, or any other error."""


@dataclass(frozen=True)
class Kiln:
    program: Path
    target: str

    def call(
        self, command: str, source: Path, folder: Path, inputs: dict[str, Array], flags: list[str]
    ) -> None:
        for position, (name, array) in enumerate(inputs.items()):
            np.save(file := folder / f"input{position}.npy", array)
            flags = [*flags, "--input", f"{name}={file}"]
        line: list[str | Path] = [self.program, command, source, "--target", self.target, *flags]
        try:
            done = subprocess.run(line, capture_output=True, errors="replace", timeout=600)
        except subprocess.TimeoutExpired as error:
            raise WrongError(error) from error
        message = " ".join(done.stderr.partition("error: ")[2].split())
        if done.returncode == 1 and "not supported" in message:
            raise RefusedError(message)
        if done.returncode != 0:
            raise WrongError(
                f"exit status {done.returncode}: {message or done.stderr + done.stdout}"
            )

    def run(
        self, source: Path, folder: Path, inputs: dict[str, Array], flags: list[str]
    ) -> dict[str, Array]:
        """The suites pass even axes and shapes as inputs. Those that Kiln must know while it
        compiles move from `inputs` to `flags`, as a --param."""
        results = folder / "outputs"
        while not results.exists():
            try:
                self.call("run", source, folder, inputs, [*flags, "--output-dir", str(results)])
            except RefusedError as error:
                needed = re.search(r"depends on the values of ((?:'[^']*'(?:, )?)+)", str(error))
                if not needed:
                    raise
                for name in re.findall(r"'([^']*)'", needed[1]):
                    flags += ["--param", f"{name}={inputs.pop(name).tolist()}"]
        arrays = {unquote(file.stem): np.load(file) for file in results.iterdir()}
        return {k: a.view(BF16) if a.dtype.kind == "V" else a for k, a in arrays.items()}


@dataclass(frozen=True)
class Case:
    name: str
    family: str
    # Takes an empty folder. Gives PASSED or IN_BOUND and a remark, or raises an error above.
    check: Callable[[Kiln, Path], tuple[str, str]]


def check_form(actual: Array, expected: Array) -> None:
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        raise WrongError(
            f"expected {expected.dtype}{list(expected.shape)}, "
            f"got {actual.dtype}{list(actual.shape)}"
        )


def differs_by_rounding(actual: Array, expected: Array) -> bool:
    """`kiln verify` trusts the importer, so a miss must also be small beside the largest value."""
    if actual.dtype.kind in "biu":
        return False
    a, b = actual.astype(np.complex128), expected.astype(np.complex128)
    largest = abs(b[np.isfinite(b)]).max(initial=0)
    return bool(np.allclose(a, b, 0, 16 * float(ml_dtypes.finfo(actual.dtype).eps) * largest, True))


def settle(
    comparisons: Sequence[tuple[Array, Array, Callable[[Array, Array], Array]]],
    verify: Callable[[], None],
) -> tuple[str, str]:
    """Takes what Kiln gave, what the suite expects, and the suite's own test of each element.

    The expected values carry the suite's order of rounding, so a near miss goes to `kiln verify`.
    """
    misses = []
    for actual, expected, agrees in comparisons:
        check_form(actual, expected)
        if len(wrong := np.argwhere(~agrees(actual, expected))):
            at = tuple(map(int, wrong[0]))
            misses.append(f"{len(wrong)} differ; at {at}, {actual[at]} for {expected[at]}")
            if not differs_by_rounding(actual, expected):
                raise WrongError(misses[-1])
    if misses:
        verify()
    return IN_BOUND if misses else PASSED, "; ".join(misses)


def judge(case: Case, kiln: Kiln) -> tuple[str, str]:
    with tempfile.TemporaryDirectory() as folder, np.errstate(all="ignore"):
        try:
            return case.check(kiln, Path(folder))
        except RefusedError as error:
            return SKIPPED, str(error)
        except WrongError as error:
            return FAILED, str(error)


def run_cases(cases: Sequence[Case], kiln: Kiln, jobs: int) -> bool:
    """Prints each case's remark, a table, and the totals."""
    families: dict[str, Counter[str]] = defaultdict(Counter)
    with ThreadPoolExecutor(jobs) as pool:
        verdicts = pool.map(lambda case: judge(case, kiln), cases)
        for case, (verdict, reason) in zip(cases, verdicts, strict=True):
            families[case.family][verdict] += 1
            if reason:
                print(f"{verdict}: {case.name}: {reason[:300]}", flush=True)
    columns = [PASSED, IN_BOUND, FAILED, SKIPPED]
    print(f"\n{'':36}", *(f"{column:>9}" for column in columns))
    for family, counts in sorted(families.items()):
        print(f"{family:36}", *(f"{counts[column]:9}" for column in columns))
    total = sum(families.values(), Counter[str]())
    if total[IN_BOUND]:
        print(f"\n{total[IN_BOUND]} pass by Kiln's own bound, and miss the suite's check")
    passed = total[PASSED] + total[IN_BOUND]
    print(f"\n{passed} passed, {total[FAILED]} failed, {total[SKIPPED]} skipped")
    return passed > 0 and total[FAILED] == 0
