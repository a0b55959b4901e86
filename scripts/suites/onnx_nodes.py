"""The node tests of the onnx package, those whose inputs and outputs have Kiln's types."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests

from .cases import BF16, Array, Case, Kiln, settle

TYPES = set(range(onnx.TensorProto.FLOAT, onnx.TensorProto.BFLOAT16 + 1)) - {
    onnx.TensorProto.STRING
}


def name_arrays(infos: Any, values: Any) -> dict[str, Array]:
    return {
        info.name: onnx.numpy_helper.to_array(value)
        if isinstance(value, onnx.TensorProto)
        else np.asarray(value)
        for info, value in zip(infos, values, strict=False)
    }


def agrees(actual: Array, expected: Array, rtol: float, atol: float) -> Array:
    """As in ONNX's own runner, which allows bf16 two of its steps."""
    if expected.dtype.kind in "biu":
        return np.asarray(actual == expected)
    if expected.dtype == BF16:
        actual, expected = actual.astype(np.float32), expected.astype(np.float32)
        rtol = max(rtol, 2**-6)
    return np.asarray(np.isclose(actual, expected, rtol, atol, equal_nan=True))


def check(test: Any, kiln: Kiln, folder: Path) -> tuple[str, str]:
    graph = test.model.graph
    onnx.save(test.model, source := folder / "model.onnx")
    [(given, wanted)] = test.data_sets
    inputs = name_arrays(graph.input, given)
    flags: list[str] = []
    outputs = kiln.run(source, folder, inputs, flags)
    comparisons = [
        (outputs[name], expected, partial(agrees, rtol=test.rtol, atol=test.atol))
        for name, expected in name_arrays(graph.output, wanted).items()
    ]
    return settle(comparisons, partial(kiln.call, "verify", source, folder, inputs, flags))


def load_cases() -> list[Case]:
    with warnings.catch_warnings(action="ignore"):
        tests: list[Any] = load_model_tests(kind="node")
    # A function op is tested again as its expansion.
    ops = {test.name: test.model.graph.node[-1].op_type for test in tests}
    return [
        Case(test.name, ops.get(test.name.split("_expanded")[0], "other"), partial(check, test))
        for test in sorted(tests, key=lambda test: test.name)
        if all(
            info.type.tensor_type.elem_type in TYPES
            for info in [*test.model.graph.input, *test.model.graph.output]
        )
    ]
