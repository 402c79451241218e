"""The kind of enumeration whose members fill label maps."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any


class Label(IntEnum):
    """A value in a label map of bytes."""

    def __array_ufunc__(self, ufunc: Callable[..., Any], method: str, *inputs: Any, **options: Any) -> Any:
        """NumPy widens a map to 64 bits to compare it with any subclass of int, which takes thirty times as long."""
        return getattr(ufunc, method)(*(int(each) if isinstance(each, Label) else each for each in inputs), **options)
