"""How each framework lends an array, makes one, and names its current stream."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

Shape = tuple[int, ...]
Maker = Callable[[Shape], Any]
# A CUDA device's index and a stream on it; None for the host.
Place = tuple[int, int] | None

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

    def place(self, array: Any) -> Place:
        return None

    def export(self, array: Any) -> object:
        # A NumPy scalar has no __dlpack__ of its own.
        return self.module.asarray(array).__dlpack__(max_version=(1, 0))

    def maker(self, like: Any, dtype: str, column_major: bool) -> Maker:
        empty, element = self.module.empty, self.module.dtype(_long_name(dtype))
        order = "F" if column_major else "C"
        return lambda shape: empty(shape, element, order)

    def overwriting(self, call: Callable[..., Any], inputs: list[int]) -> Callable[..., Any]:
        """Adapts a call that writes over these inputs."""
        return call


class CuPy(NumPy):
    module_name = "cupy"

    def place(self, array: Any) -> Place:
        return self.module.cuda.get_device_id(), self.module.cuda.get_current_stream().ptr

    def export(self, array: Any) -> object:
        return array.__dlpack__(stream=-1)


class Torch(NumPy):
    module_name = "torch"

    def place(self, array: Any) -> Place:
        if not array.is_cuda:
            return None
        # torch.cuda.current_stream alone would take longer than the rest of a call.
        device = array.get_device()
        return device, self.module._C._cuda_getCurrentRawStream(device)

    def export(self, array: Any) -> object:
        if array.is_conj() or array.is_neg():
            array = array.resolve_conj().resolve_neg()
        return self.module.to_dlpack(array)

    def maker(self, like: Any, dtype: str, column_major: bool) -> Maker:
        element = getattr(self.module, _long_name(dtype))
        empty: Maker = like.new_empty(0, dtype=element).new_empty
        if column_major:
            return lambda shape: empty(shape[::-1]).permute(tuple(reversed(range(len(shape)))))
        return empty


class JAX(NumPy):
    """JAX shares no stream, so its arrays are used on the null stream, and waited for."""

    module_name = "jax"
    waits = True

    def __init__(self) -> None:
        super().__init__()
        # __dlpack__ is Python code around this, and takes five times as long.
        lend = importlib.import_module("jaxlib._jax").buffer_to_dlpack_managed_tensor
        self.export = lend  # type: ignore[method-assign]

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
