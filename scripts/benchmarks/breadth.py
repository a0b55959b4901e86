"""Rows of seeded random shapes, for four families of programs."""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from . import formulas
from .ops import Array
from .workloads import Setting, Workload


@dataclass(frozen=True)
class Family:
    name: str
    stem: str
    formula: Callable[..., Array]
    # Each size is drawn evenly on a log scale, up to these.
    most: dict[str, int]
    # These sizes are 1 half of the time.
    optional: str
    # The range of the sizes' product on a CPU. A GPU gets up to 16 times as much.
    work: tuple[float, float]
    gpu_type: str = "f32"

    def draw(self, rng: random.Random, scale: int) -> dict[str, int]:
        while True:
            dims = {
                name: 1
                if name in self.optional and rng.random() < 0.5
                else round(most ** rng.random())
                for name, most in self.most.items()
            }
            if self.work[0] <= math.prod(dims.values()) <= self.work[1] * scale:
                return dims


_SIDE = 16384
_FAMILIES = (
    Family(
        "matmul",
        "matmul",
        formulas.gemm,
        {"B": 256, "M": _SIDE, "K": _SIDE, "N": _SIDE},
        "B",
        (1e5, 2e9),
        "bf16",
    ),
    Family(
        "convolution",
        "conv_f32",
        formulas.conv,
        {"B": 32, "C": 512, "H": 224, "W": 224, "F": 512},
        "B",
        (1e5, 2e8),
    ),
    Family(
        "reduction",
        "reduction",
        formulas.reduction,
        {"A": 2**20, "L": 2**22, "B": _SIDE},
        "AB",
        (1e4, 2e7),
    ),
    Family(
        "transposition",
        "transposition",
        formulas.transposition,
        {"A": 1024, "M": _SIDE, "N": _SIDE, "B": 64},
        "AB",
        (1e4, 2e7),
    ),
)
FAMILY_NAMES = tuple(family.name for family in _FAMILIES)


def random_workloads(count: int) -> Iterator[Workload]:
    for family in _FAMILIES:
        for number in range(count):
            name = f"{family.name}_{number}"
            gpu = Setting(None, family.draw(random.Random(name), 16), {"T": family.gpu_type})
            cpu = Setting(None, family.draw(random.Random(name), 1), {})
            yield Workload(name, family.formula, gpu, cpu, stem=family.stem)
