"""Compiles tensor programs, and calls them on NumPy, PyTorch, JAX or CuPy arrays."""

import json
import math
import os
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ._context import Context
from ._frameworks import NumPy, Place, framework_of

__all__ = ["COMMAND", "PREFIX", "CompileError", "Program", "compile", "load"]

PREFIX = Path(__file__).parent
"""Where the compiler, the runtime and the CMake package are installed."""
COMMAND = PREFIX / "bin" / "kiln"

_Path = str | os.PathLike[str]


class CompileError(Exception):
    """Holds the compiler's message."""


def _kiln(*arguments: _Path, text: str = "") -> str:
    done = subprocess.run([COMMAND, *arguments], input=text.encode(), capture_output=True)
    if done.returncode != 0:
        raise CompileError(done.stderr.decode(errors="replace").rstrip())
    return os.fsdecode(done.stdout)


class _Scratch:
    """A temporary folder, which a forked process leaves to its parent."""

    def __init__(self) -> None:
        self.path = path = Path(tempfile.mkdtemp(prefix="kiln-"))
        owner = os.getpid()
        weakref.finalize(self, lambda: os.getpid() == owner and shutil.rmtree(path, True))


class Program:
    """A compiled program. A call takes its inputs by position or by name, and gives its output,
    or a tuple of several, as arrays of the first input's framework."""

    def __init__(
        self, folder: _Path, choices: Sequence[str], threads: int, scratch: _Scratch
    ) -> None:
        self._scratch = scratch
        # The loader would answer a path that it knows with the code that it loaded then.
        self._library = scratch.path / "library.so"
        listed = _kiln("link", *choices, "-o", self._library, "--", folder)
        manifest = Path(listed.removesuffix("\n")).absolute()
        self.manifest: dict[str, Any] = json.loads(manifest.read_bytes())
        self.input_names: list[str] = [entry["name"] for entry in self.manifest["inputs"]]
        self.output_names: list[str] = [entry["name"] for entry in self.manifest["outputs"]]
        self._weights = manifest.with_name(self.manifest["name"] + ".weights.safetensors")
        self._threads = threads
        self._contexts: dict[tuple[NumPy, Place], Callable[..., Any]] = {}

    def __call__(self, /, *arrays: Any, **named: Any) -> Any:
        if named:
            rest = self.input_names[len(arrays) :]
            if named.keys() != set(rest):
                raise TypeError(f"expected the inputs {rest} by name, got {list(named)}")
            arrays += tuple(named[name] for name in rest)
        first = arrays[0] if arrays else None
        framework = framework_of(type(first))  # type: ignore[arg-type]
        key = framework, framework.place(first)
        context = self._contexts.get(key)
        if context is None:
            context = self._contexts[key] = self._open(first, *key)
        try:
            return context(*arrays)
        except (AttributeError, RuntimeError, TypeError):
            for array in arrays:
                if type(framework_of(type(array))) is not type(framework):  # type: ignore[arg-type]
                    raise TypeError(
                        f"expected arrays of {framework.module_name} alone, got {type(array)}"
                    ) from None
            raise

    def _open(self, first: Any, framework: NumPy, place: Place) -> Callable[..., Any]:
        device, stream = place or (0, 0)
        flipped = [entry["layout"] == "column_major" for entry in self.manifest["outputs"]]
        measures = any("measures" in part for part in self.manifest["parts"])

        def trim(output: int, array: Any, shape: tuple[int, ...]) -> Any:
            if flipped[output]:
                return array.T.reshape(-1)[: math.prod(shape)].reshape(shape[::-1]).T
            return array.reshape(-1)[: math.prod(shape)].reshape(shape)

        makers = tuple(
            self.input_names.index(entry["alias"])
            if "alias" in entry
            else framework.maker(first, entry["dtype"], column_major)
            for entry, column_major in zip(self.manifest["outputs"], flipped, strict=True)
        )
        context = Context(
            bytes(self._library),
            self.manifest["name"] + "_module",
            bytes(self._weights),
            self._threads,
            device,
            stream,
            len(self.input_names),
            framework.exporter(any(entry["dtype"][0] == "c" for entry in self.manifest["inputs"])),
            framework.lend,
            makers,
            trim if measures else None,
            framework.waits or bool(self.manifest["checks"]),
        )
        overwritten = [maker for maker in makers if isinstance(maker, int)]
        return framework.overwriting(context, overwritten) if overwritten else context


def load(
    folder: _Path, *, target: str | None = None, name: str | None = None, threads: int = 0
) -> Program:
    """Loads what `kiln compile -o folder` wrote. With no `threads`, uses every core."""
    choices = [f"--{flag}={value}" for flag, value in [("target", target), ("name", name)] if value]
    return Program(folder, choices, threads, _Scratch())


def compile(
    path: _Path | None = None,
    *,
    text: str | None = None,
    target: str = "cpu",
    dims: Mapping[str, int | tuple[int, int]] | None = None,
    params: Mapping[str, object] | None = None,
    weights: _Path | None = None,
    options: Sequence[str] = (),
    threads: int = 0,
) -> Program:
    """Compiles the program in the file `path`, or in `text`. `options` go to `kiln compile`."""
    if (path is None) == (text is None):
        raise TypeError("expected either a path or text=")
    flags = [f"--target={target}", *options]
    for dim, size in (dims or {}).items():
        low, high = size if isinstance(size, tuple) else (size, size)
        flags.append(f"--dim={dim}={low}..{high}")
    flags += [f"--param={param}={value}" for param, value in (params or {}).items()]
    if weights is not None:
        flags.append(f"--weights={os.fspath(weights)}")
    scratch = _Scratch()
    _kiln("compile", "-o", scratch.path, *flags, "--", path or "-", text=text or "")
    return Program(scratch.path, [], threads, scratch)
