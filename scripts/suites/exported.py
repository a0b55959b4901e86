"""The models that scripts/export-models wrote, against the outputs that PyTorch gave."""

from functools import partial
from pathlib import Path

import numpy as np
from safetensors import safe_open

from .cases import BF16, PASSED, Case, Kiln, WrongError, check_form

# Of each output's largest difference over its largest element.
LIMITS = {"f32": 1e-4, "f16": 2e-2, "bf16": 1.5e-1}
DTYPES = {"f32": np.dtype(np.float32), "f16": np.dtype(np.float16), "bf16": BF16}


def check(model: Path, floats: str, kiln: Kiln, folder: Path) -> tuple[str, str]:
    with safe_open(model.with_suffix(".sample.safetensors"), "numpy") as sample:
        flags = sample.metadata()["flags"].split() + ["--float", floats] * (floats != "f32")
        arrays = {name: sample.get_tensor(name) for name in sample.keys()}  # noqa: SIM118
    arrays = {k: a.astype(DTYPES[floats]) if a.dtype.kind == "f" else a for k, a in arrays.items()}
    inputs = {k.removeprefix("in."): a for k, a in arrays.items() if k.startswith("in.")}
    worst = 0.0
    for name, actual in kiln.run(model, folder, inputs, flags).items():
        check_form(actual, expected := arrays[f"out.{name}"])
        wide = expected.astype(np.float64)
        error = abs(actual.astype(np.float64) - wide).max() / abs(wide).max()
        if not error <= LIMITS[floats]:
            raise WrongError(f"{name} is off by {error:.1e} of its largest element")
        worst = max(worst, error)
    return PASSED, f"within {worst:.1e} of the largest element"


def load_cases(folder: Path) -> list[Case]:
    return [
        Case(f"{model.stem}:{floats}", model.stem, partial(check, model, floats))
        for model in sorted(folder.glob("*.onnx"))
        if model.with_suffix(".sample.safetensors").exists()
        for floats in LIMITS
    ]
