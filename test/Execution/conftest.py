"""Runs the tests with the program in KILN, on the target in KILN_TARGET."""

import os
import re
import subprocess
from functools import cache

import pytest
from programs import Runner

from hardware import has_cuda_gpu

CTEST_SKIPPED = 77


def pytest_sessionstart():
    if os.environ["KILN_TARGET"].startswith("cuda") and not has_cuda_gpu():
        pytest.exit("there is no CUDA GPU", returncode=CTEST_SKIPPED)


@pytest.fixture
def target():
    return os.environ["KILN_TARGET"]


@pytest.fixture
def kiln():
    """Runs a command that must succeed, and gives its standard output."""

    def run(*arguments):
        done = subprocess.run(
            [os.environ["KILN"], *map(str, arguments)], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def run(kiln, target, tmp_path):
    return Runner(kiln, target, tmp_path)


@cache
def validator_knows_matrices():
    version = subprocess.check_output(
        ["spirv-val", "--version"], stderr=subprocess.STDOUT, text=True
    )
    return int(re.search(r"\d{4}", version)[0]) >= 2026


@pytest.fixture(autouse=True)
def validate_spirv(tmp_path):
    """Validates each SPIR-V module that a test leaves in its temporary folder."""
    yield
    for module in tmp_path.rglob("*.spv"):
        if b"SPV_KHR_cooperative_matrix" not in module.read_bytes() or validator_knows_matrices():
            subprocess.run(["spirv-val", "--target-env", "vulkan1.2", module], check=True)
