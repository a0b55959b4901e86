"""A fixed sample of each outside suite. scripts/conformance runs them whole."""

import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize("suite", ["onnx", "stablehlo"])
def test_sample_has_no_failure(suite, target, pytestconfig):
    line = [sys.executable, pytestconfig.rootpath / "scripts/conformance", suite]
    if suite == "stablehlo":
        line.append(os.environ.get("STABLEHLO_TESTDATA") or pytest.skip("no STABLEHLO_TESTDATA"))
    line += ["--kiln", os.environ["KILN"], "--target", target, "--every", "16"]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    passed, _, skipped = map(int, done.stdout.splitlines()[-1].split()[::2])
    assert passed >= 0.85 * (passed + skipped)
