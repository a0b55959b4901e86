"""Settings of this process that must be made before the frameworks load."""

import ctypes
import os

from .options import Options

# mallopt's parameters, from glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4
_M_ARENA_MAX = -8


def _keep_freed_memory() -> None:
    """Spares the peers a page fault for each page of each temporary, on every call.

    Unlike the MALLOC_* variables, this does not pass on to Kiln's processes.
    """
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_MAX, 0)
    mallopt(_M_TRIM_THRESHOLD, -1)
    mallopt(_M_ARENA_MAX, 1)


def prepare_process(options: Options) -> None:
    # XLA would otherwise take most of the GPU's memory from PyTorch and Kiln.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    if options.family != "cuda":
        _keep_freed_memory()
        # XLA has no thread count but the affinity mask, which Kiln inherits too.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    if options.family == "cpu":
        os.environ["JAX_PLATFORMS"] = "cpu"
