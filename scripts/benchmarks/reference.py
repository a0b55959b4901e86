"""The f64 computation that every timed result is checked against."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .case import Case, as_outputs
from .torch_ops import TORCH_OPS

_PIECES = 16

# By machine epsilon: far above honest rounding, and for f32 below what TF32 would give.
_ERROR_LIMITS = {2.0**-7: 3e-2, 2.0**-10: 1e-2, 2.0**-23: 1e-4, 2.0**-52: 1e-12}


def _to_double(x: Tensor) -> Tensor:
    if x.is_complex() or x.is_floating_point():
        return x.to(torch.promote_types(x.dtype, torch.float64))
    return x


class Reference:
    def __init__(self, case: Case) -> None:
        self.error_limit = _ERROR_LIMITS[torch.finfo(case.dtype).eps]
        whole = {name: _to_double(x) for name, x in (case.inputs | case.weights).items()}
        batched = case.workload.batched
        pieces = zip(*(whole[name].chunk(_PIECES) for name in batched), strict=True)
        arguments = [whole | dict(zip(batched, piece, strict=True)) for piece in pieces] or [whole]
        results = [as_outputs(case.workload.formula(TORCH_OPS, **each)) for each in arguments]
        self._outputs = [
            torch.cat(parts) if batched else parts[0].contiguous()
            for parts in zip(*results, strict=True)
        ]

    def error(self, outputs: Sequence[Tensor]) -> float:
        """The largest relative error of an output in the Frobenius norm; NaN counts as infinite."""
        worst = 0.0
        for actual, expected in zip(outputs, self._outputs, strict=True):
            if actual.shape != expected.shape:
                raise ValueError(f"shape {list(actual.shape)}, expected {list(expected.shape)}")
            flat = expected.flatten()
            distance = torch.linalg.vector_norm(actual.flatten().to(flat.device) - flat)
            size = torch.linalg.vector_norm(flat).clamp_min(math.ulp(0))
            error = float(distance / size)
            worst = max(worst, math.inf if math.isnan(error) else error)
        return worst
