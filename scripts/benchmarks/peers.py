"""Maps a peer's name to its measurement. A framework is imported only when its peer runs."""

from . import torch_peers
from .case import Case
from .iree_peer import time_iree
from .options import Options
from .timing import Timed


def applies(peer: str, case: Case, options: Options) -> bool:
    if peer == "iree":
        return options.family != "cuda"
    if peer == "library":
        return case.workload.library is not None
    if peer == "ort":
        return case.device.type == "cpu" and not case.dtype.is_complex
    return True


def time_peer(peer: str, case: Case, options: Options) -> Timed:
    match peer:
        case "eager":
            return torch_peers.time_eager(case)
        case "compile":
            return torch_peers.time_compiled(case, "default")
        case "autotune":
            # The harness captures the graph itself, as for the other PyTorch peers.
            return torch_peers.time_compiled(case, "max-autotune-no-cudagraphs")
        case "library":
            return torch_peers.time_library(case)
        case "jax":
            from .jax_peer import time_jax

            return time_jax(case)
        case "ort":
            from .ort_peer import time_ort

            return time_ort(case, options.threads)
        case "iree":
            return time_iree(case, options)
    raise ValueError(f"unknown peer '{peer}'")
