from collections.abc import Callable
from typing import Any, Self

class Context:
    def __new__(
        cls,
        library: bytes,
        symbol: str,
        weights: bytes,
        threads: int,
        device: int,
        stream: int,
        inputs: int,
        export: Callable[[Any], object],
        lend: Callable[[Any], object],
        makers: tuple[Callable[[tuple[int, ...]], Any] | int, ...],
        trim: Callable[[int, Any, tuple[int, ...]], Any] | None,
        waits: bool,
        /,
    ) -> Self: ...
    def __call__(self, *arrays: Any) -> Any: ...
