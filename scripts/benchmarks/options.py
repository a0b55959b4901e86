"""The command line of scripts/bench."""

import argparse
import os
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PEERS = ("eager", "compile", "autotune", "jax", "ort", "iree", "library")


@dataclass(frozen=True)
class Options:
    rows: list[str]
    target: str
    peers: list[str]
    peer_times: list[Path]
    iree_modules: Path | None
    threads: int
    kiln: Path
    dims: dict[str, int]
    params: dict[str, str]
    seconds: float
    timeout: float
    breadth: int
    json: Path | None

    @property
    def family(self) -> str:
        """The target without its variant: cpu, cuda or vulkan."""
        return self.target.partition(":")[0]


def _peer_list(text: str) -> list[str]:
    names = {"all": list(PEERS), "none": []}.get(text, text.split(","))
    if unknown := [name for name in names if name not in PEERS]:
        raise argparse.ArgumentTypeError(f"no peer '{unknown[0]}' among {', '.join(PEERS)}")
    return names


def _setting(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not name or not value:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, got '{text}'")
    return name, value


def _size(text: str) -> tuple[str, int]:
    name, value = _setting(text)
    if not value.isdecimal() or int(value) == 0:
        raise argparse.ArgumentTypeError(f"expected a positive size, got '{value}'")
    return name, int(value)


def parse_options() -> Options:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(
        description="Time Kiln beside its peers, and check every result against f64.",
        epilog="Exit status: 1 if Kiln failed or was wrong on some row, 2 for bad usage.",
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="names or patterns such as 'gemm_*' (default: all)")
    add("--target", default="cpu", help="cpu (default), cuda or vulkan, with any :variant")
    add(
        "--peers",
        type=_peer_list,
        metavar="LIST",
        help="all (default), none (default with --peer-times), or some of: eager, compile and "
        "autotune (PyTorch), jax, ort (ONNX Runtime, CPU only), iree (CPU and Vulkan), "
        "library (a hand-picked call)",
    )
    add(
        "--peer-times",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="take the peers that are not run from an earlier --json file; may be repeated",
    )
    add(
        "--iree-modules",
        type=Path,
        metavar="DIR",
        help="keep IREE's compiled modules here, and reuse those that are here already",
    )
    add("--threads", type=int, default=cores, help="CPU threads for every side (default: all)")
    add("--kiln", type=Path, default=ROOT / "build/bin/kiln", metavar="PATH", help="the compiler")
    add(
        "--dim",
        type=_size,
        action="append",
        default=[],
        metavar="NAME=SIZE",
        help="another size, in the rows that have this dimension",
    )
    add(
        "--param",
        type=_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="another value for a parameter, such as T=f16",
    )
    add(
        "--breadth",
        type=int,
        default=0,
        metavar="COUNT",
        help="in place of the usual rows, this many seeded random shapes each of matmul, "
        "convolution, reduction and transposition",
    )
    add("--seconds", type=float, default=1, help="for timing each side on a CPU (default: 1)")
    add("--timeout", type=float, default=120, help="seconds for each call of Kiln (default: 120)")
    add("--json", type=Path, metavar="FILE", help="save the results, after each measurement")
    args = parser.parse_intermixed_args()

    if args.peers is None:
        args.peers = [] if args.peer_times else list(PEERS)
    options = Options(
        rows=args.rows or ["*"],
        target=args.target,
        peers=args.peers,
        peer_times=args.peer_times,
        iree_modules=args.iree_modules,
        threads=args.threads,
        kiln=args.kiln,
        dims=dict(args.dim),
        params=dict(args.param),
        seconds=args.seconds,
        timeout=args.timeout,
        breadth=args.breadth,
        json=args.json,
    )
    if options.family not in ("cpu", "cuda", "vulkan"):
        parser.error(f"unknown target '{options.target}'")
    if not 0.001 <= options.seconds <= 3600:
        parser.error("--seconds must be between 0.001 and 3600")
    if not 1 <= options.threads <= cores:
        parser.error(f"--threads must be between 1 and {cores}")
    return options
