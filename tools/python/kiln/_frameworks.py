"""How each framework lends an array, makes one, and names its current stream."""

import functools
import importlib
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any

Shape = tuple[int, ...]
Maker = Callable[[Shape], Any]
Export = Callable[[Any], object]
# A CUDA device's index and a stream on it; None for the host.
Place = tuple[int, int] | None

# NumPy aligns to 16 bytes. Only whole cache lines can be stored past the caches.
_CACHE_LINE = 64
_LEAST_TO_ALIGN = 1 << 18

_FAMILIES = {"i": "int", "u": "uint", "f": "float", "bf": "bfloat", "c": "complex", "bool": "bool"}


def _long_name(dtype: str) -> str:
    family = dtype.rstrip("0123456789")
    return _FAMILIES[family] + dtype.removeprefix(family)


class NumPy:
    module_name = "numpy"
    # Whether results must be complete when a call returns.
    waits = False

    def __init__(self) -> None:
        self.module = importlib.import_module(self.module_name)
        # Gives an array's memory as it is.
        self.lend: Export = operator.methodcaller("__dlpack__", max_version=(1, 0))

    def place(self, array: Any) -> Place:
        return None

    def exporter(self, takes_complex: bool) -> Export:
        """`lend`, for whatever a caller may pass."""
        # A NumPy scalar has no __dlpack__ of its own.
        asarray = self.module.asarray
        return lambda array: asarray(array).__dlpack__(max_version=(1, 0))

    def maker(self, like: Any, dtype: str, column_major: bool) -> Maker:
        empty, element = self.module.empty, self.module.dtype(_long_name(dtype))
        order = "F" if column_major else "C"
        ndarray, size = self.module.ndarray, element.itemsize

        def make(shape: Shape) -> Any:
            length = math.prod(shape) * size
            if length < _LEAST_TO_ALIGN:
                return empty(shape, element, order)
            memory = empty(length + _CACHE_LINE, "u1")
            return ndarray(shape, element, memory, -memory.ctypes.data % _CACHE_LINE, None, order)

        return make

    def overwriting(self, call: Callable[..., Any], inputs: list[int]) -> Callable[..., Any]:
        """Adapts a call that writes over these inputs."""
        return call


class CuPy(NumPy):
    module_name = "cupy"

    def __init__(self) -> None:
        super().__init__()
        self.lend = operator.methodcaller("__dlpack__", stream=-1)

    def place(self, array: Any) -> Place:
        return self.module.cuda.get_device_id(), self.module.cuda.get_current_stream().ptr

    def exporter(self, takes_complex: bool) -> Export:
        return self.lend

    def maker(self, like: Any, dtype: str, column_major: bool) -> Maker:
        order = "F" if column_major else "C"
        return functools.partial(self.module.empty, dtype=_long_name(dtype), order=order)


class Torch(NumPy):
    module_name = "torch"

    def __init__(self) -> None:
        super().__init__()
        self.lend = self.module.to_dlpack

    def place(self, array: Any) -> Place:
        if not array.is_cuda:
            return None
        # torch.cuda.current_stream alone would take longer than the rest of a call.
        device = array.get_device()
        return device, self.module._C._cuda_getCurrentRawStream(device)

    def exporter(self, takes_complex: bool) -> Export:
        lend = self.lend

        def export(array: Any) -> object:
            if array.is_neg() or (takes_complex and array.is_conj()):
                array = array.resolve_conj().resolve_neg()
            return lend(array)

        return export

    def maker(self, like: Any, dtype: str, column_major: bool) -> Maker:
        # Given the strides, PyTorch allocates a third faster.
        empty = like.new_empty(0, dtype=getattr(self.module, _long_name(dtype))).new_empty_strided
        order = 1 if column_major else -1

        @functools.lru_cache
        def strides(shape: Shape) -> Shape:
            *products, _ = itertools.accumulate(shape[::order], operator.mul, initial=1)
            return tuple(products[::order])

        return lambda shape: empty(shape, strides(shape))


class JAX(NumPy):
    """JAX shares no stream, so its arrays are used on the null stream, and waited for."""

    module_name = "jax"
    waits = True

    def __init__(self) -> None:
        super().__init__()
        # __dlpack__ is Python code around this, and takes five times as long.
        self.lend = importlib.import_module("jaxlib._jax").buffer_to_dlpack_managed_tensor

    def exporter(self, takes_complex: bool) -> Export:
        return self.lend

    def place(self, array: Any) -> Place:
        return None if array.platform() == "cpu" else (array.device.local_hardware_id, 0)

    def maker(self, like: Any, dtype: str, column_major: bool) -> Maker:
        jax, sharding = self.module, like.sharding

        @functools.cache
        def allocator(shape: Shape) -> Any:
            empty = jax.jit(lambda: jax.lax.empty(shape, _long_name(dtype)), out_shardings=sharding)
            with jax.enable_x64(True):
                return empty.lower().compile()

        return lambda shape: allocator(shape)()

    def overwriting(self, call: Callable[..., Any], inputs: list[int]) -> Callable[..., Any]:
        """An array may not change, so it gives up its memory to a new one, as in `jax.jit`."""
        donate = self.module.jit(lambda arrays: arrays, donate_argnums=0)

        def call_with_heirs(*arrays: Any) -> Any:
            with self.module.enable_x64(True):
                heirs = donate({i: array for i, array in enumerate(arrays) if i in inputs})
            return call(*(heirs.get(i, array) for i, array in enumerate(arrays)))

        return call_with_heirs


@functools.cache
def framework_of(array_type: type) -> NumPy:
    known = {"torch": Torch, "cupy": CuPy, "jax": JAX, "jaxlib": JAX, "numpy": NumPy}
    for base in array_type.__mro__:
        if framework := known.get(base.__module__.partition(".")[0]):
            return framework()
    if array_type is type(None):
        return NumPy()
    raise TypeError(f"expected a NumPy, PyTorch, JAX or CuPy array, got {array_type.__name__}")
