"""The rows of the benchmark: their sizes and their targets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from . import formulas, library, minilm
from .ops import Array
from .options import ROOT


@dataclass(frozen=True)
class Setting:
    """A row on one kind of device."""

    goal: float | None  # the fastest peer's time over Kiln's
    dims: dict[str, int]
    params: dict[str, str]


@dataclass(frozen=True)
class Model:
    """What a whole model has in place of a program in programs/ and normal inputs."""

    program: Path
    load_weights: Callable[[], dict[str, Tensor]]
    make_inputs: Callable[[Mapping[str, int]], dict[str, Tensor]]


@dataclass(frozen=True)
class Workload:
    name: str
    formula: Callable[..., Array]
    gpu: Setting | None
    cpu: Setting | None
    library: Callable[..., object] | None = None
    # Inputs whose first axis is the outputs' too. The reference goes along it in pieces.
    batched: tuple[str, ...] = ()
    model: Model | None = None
    # The program in programs/, if it is not called as the row is.
    stem: str | None = None
    # Programs of many small steps stay out of the kernel rows' mean, as models do.
    is_kernel: bool = True

    @property
    def program(self) -> Path:
        if self.model:
            return self.model.program
        return Path(__file__).parent / "programs" / f"{self.stem or self.name}.kiln"


def _at(goal: float | None, dtype: str | None = None, /, **dims: int) -> Setting:
    return Setting(goal, dims, {"T": dtype} if dtype else {})


_MINILM = Model(ROOT / "examples/minilm/minilm.kiln", minilm.load_weights, minilm.make_inputs)
_GPU_GEMM = {"M": 4096, "K": 4096, "N": 4096}
_CPU_GEMM = {"M": 1024, "K": 1024, "N": 1024}
_SMALL_PROGRAMS: list[tuple[str, Callable[..., Array], list[int]]] = [
    ("chain", formulas.chain, [8, 16, 32, 64]),
    ("mps", formulas.mps, [8, 32]),
]

WORKLOADS = (
    Workload("fma", formulas.fma, _at(1, N=2**26), _at(1, N=2**24), library.fma),
    Workload(
        "softmax",
        formulas.softmax,
        gpu=_at(1.05, "bf16", M=32768, N=4096),
        cpu=_at(1.2, M=2048, N=4096),
        library=library.softmax,
    ),
    Workload(
        "softmax_wide",
        formulas.softmax,
        gpu=_at(1.45, "bf16", M=1024, N=131072),
        cpu=_at(1.2, M=64, N=131072),
        library=library.softmax,
    ),
    Workload(
        "add_rmsnorm",
        formulas.add_rmsnorm,
        gpu=_at(1, "bf16", M=32768, N=4096),
        cpu=_at(1.1, M=2048, N=4096),
        library=library.add_rmsnorm,
        batched=("x", "r"),
    ),
    Workload(
        "column_var",
        formulas.column_var,
        gpu=_at(1.8, M=262144, N=512),
        cpu=_at(1.8, M=32768, N=512),
        library=library.column_var,
    ),
    Workload("image", formulas.image, _at(1.7, B=16, H=2160, W=3840), _at(4, B=2, H=2160, W=3840)),
    Workload("permute25", formulas.permute25, _at(1.7), _at(3)),
    Workload("gemm_bf16", formulas.gemm, _at(1, **_GPU_GEMM), None),
    Workload(
        "gemm_bias_gelu",
        formulas.gemm_bias_gelu,
        gpu=_at(1.4, "bf16", M=16384, K=768, N=3072),
        cpu=_at(1, M=512, K=768, N=3072),
        library=library.gemm_bias_gelu,
    ),
    Workload("gemm_f32", formulas.gemm, _at(2.2, **_GPU_GEMM), _at(1, **_CPU_GEMM)),
    Workload("gemm_f64", formulas.gemm, _at(1, **_GPU_GEMM), _at(1, **_CPU_GEMM)),
    Workload("gemm_c64", formulas.gemm, _at(2.2, **_GPU_GEMM), _at(1, **_CPU_GEMM)),
    Workload(
        "swiglu_decode",
        formulas.swiglu,
        gpu=_at(1, "bf16", M=8, K=4096, N=14336),
        cpu=_at(3, M=8, K=2048, N=8192),
    ),
    Workload(
        "attention",
        formulas.attention,
        gpu=_at(1, "bf16", B=4, H=16, S=4096, D=128),
        cpu=_at(2.2, B=1, H=8, S=1024, D=64),
        library=library.attention,
        batched=("q", "k", "v"),
    ),
    Workload(
        "attention_softcap",
        formulas.attention_softcap,
        gpu=_at(2, "bf16", B=4, H=16, S=4096, D=128),
        cpu=_at(2, B=1, H=8, S=1024, D=64),
        library=library.attention_softcap,
        batched=("q", "k", "v"),
    ),
    Workload(
        "conv_f32",
        formulas.conv,
        gpu=_at(2, B=32, C=128, H=56, W=56, F=128),
        cpu=_at(1.3, B=1, C=128, H=56, W=56, F=128),
        library=library.conv,
    ),
    Workload("heff_c64", formulas.heff, _at(2, D=1024, W=5, S=2), _at(1.05, D=256, W=5, S=2)),
    Workload(
        "nearest",
        formulas.nearest,
        gpu=_at(3.5, M=262144, N=4096, K=64),
        cpu=_at(1.35, M=16384, N=1024, K=64),
        batched=("x",),
    ),
    Workload("nbody", formulas.nbody, _at(4, N=16384), _at(5, N=4096)),
    Workload(
        "logsumexp_head",
        formulas.logsumexp_head,
        gpu=_at(1.4, "bf16", M=8192, K=768, N=50304),
        cpu=_at(1.2, M=128, K=768, N=50304),
        batched=("h",),
    ),
    Workload(
        "tiny_mlp",
        formulas.tiny_mlp,
        gpu=_at(3.5, "bf16", M=2**20, K=64, H=128, N=16),
        cpu=_at(1.3, M=65536, K=64, H=128, N=16),
        batched=("x",),
    ),
    *(
        Workload(
            f"{stem}_{size}",
            formula,
            gpu=None,
            cpu=_at(3, L=100, D=size),
            stem=stem,
            is_kernel=False,
        )
        for stem, formula, sizes in _SMALL_PROGRAMS
        for size in sizes
    ),
    Workload(
        "minilm_128", minilm.formula, _at(None, B=1, S=128), _at(1.25, B=1, S=128), model=_MINILM
    ),
    Workload("minilm_16", minilm.formula, _at(None, B=1, S=16), _at(1.5, B=1, S=16), model=_MINILM),
    Workload("minilm_128_f16", minilm.formula, _at(2, "f16", B=1, S=128), None, model=_MINILM),
    Workload("minilm_16_f16", minilm.formula, _at(None, "f16", B=1, S=16), None, model=_MINILM),
)
