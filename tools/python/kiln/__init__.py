"""Compiles tensor programs, and calls them on NumPy, PyTorch, JAX or CuPy arrays."""

import hashlib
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


class Program:
    """A compiled program. A call takes its inputs by position or by name, and gives its output,
    or a tuple of several, as arrays of the first input's framework."""

    def __init__(self, manifest: Path, threads: int, scratch: Path) -> None:
        self.manifest: dict[str, Any] = json.loads(manifest.read_bytes())
        self.input_names: list[str] = [entry["name"] for entry in self.manifest["inputs"]]
        self.output_names: list[str] = [entry["name"] for entry in self.manifest["outputs"]]
        name = self.manifest["name"]
        library = manifest.with_name(f"lib{name}.so")
        digests = {entry["path"]: entry["sha256"] for entry in self.manifest["files"]}
        if library.name not in digests:
            raise FileNotFoundError(f"there is no '{library}'; compile with --shared")
        code = library.read_bytes()
        if hashlib.sha256(code).hexdigest() != digests[library.name]:
            raise ValueError(f"'{library}' is not the file that its manifest lists; compile again")
        # The loader would answer a path that it knows with the code that it loaded then.
        self._library = scratch / library.name
        self._library.write_bytes(code)
        self._weights = manifest.with_name(f"{name}.weights.safetensors").absolute()
        self._threads = threads
        self._contexts: dict[tuple[NumPy, Place], Callable[..., Any]] = {}
        weakref.finalize(self, shutil.rmtree, scratch, ignore_errors=True)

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


def _open_folder(folder: Path, target: str, name: str, threads: int, scratch: Path) -> Program:
    try:
        pattern = f"{name}.manifest.json"
        found = [*folder.glob(pattern)] or [*(folder / target.partition(":")[0]).glob(pattern)]
        if not found:
            raise FileNotFoundError(f"'{folder}' holds no compiled program for {target}")
        if len(found) > 1:
            raise ValueError(f"'{folder}' holds several programs; choose with name=")
        return Program(found[0], threads, scratch)
    except BaseException:
        shutil.rmtree(scratch)
        raise


def load(
    folder: _Path, *, target: str = "cpu", name: str | None = None, threads: int = 0
) -> Program:
    """Loads what `kiln compile --shared -o folder` wrote. With no `threads`, uses every core."""
    scratch = Path(tempfile.mkdtemp(prefix="kiln-"))
    return _open_folder(Path(folder), target, name or "*", threads, scratch)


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
    scratch = Path(tempfile.mkdtemp(prefix="kiln-"))
    done = subprocess.run(
        [COMMAND, "compile", "--shared", "-o", scratch, *flags, "--", path or "-"],
        input=(text or "").encode(),
        capture_output=True,
    )
    if done.returncode != 0:
        shutil.rmtree(scratch)
        raise CompileError(done.stderr.decode(errors="replace").rstrip())
    return _open_folder(scratch, target, "*", threads, scratch)
