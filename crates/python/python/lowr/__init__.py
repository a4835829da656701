"""Compiles LLVM IR to an object file, a listing, or code in this process. Other threads run meanwhile."""

import ctypes
from collections.abc import Mapping
from typing import Any, Literal, TypedDict, Unpack

from . import _native
from ._native import Error

__all__ = ["Error", "Jit", "Options", "compile"]
__version__ = _native.VERSION


class Options(TypedDict, total=False):
    """The keywords of `compile` and `Jit`. The defaults are those of llc, and `None` stands for the default."""

    optimize: bool | None
    triple: str | None
    architecture: str | None
    cpu: str | None
    features: str | None
    default_features: str | None
    abi: str | None
    file_type: Literal["asm", "obj", "hsaco", "null"] | None
    relocation_model: Literal["static", "pic", "dynamic-no-pic"] | None
    code_model: Literal["small", "kernel", "medium", "large"] | None
    frame_pointer: Literal["all", "non-leaf", "non-leaf-no-reserve", "reserved", "none"] | None
    function_sections: bool | None
    data_sections: bool | None
    threads: int | None
    verify: bool | None


def compile(ir: str | bytes, **options: Unpack[Options]) -> bytes:
    """Compiles a module, which is text or bitcode, to a listing or to what `file_type` says."""
    return _native.compile(ir, options)


class Jit:
    """A module that is loaded into this process. Its code is freed with the last reference to it or its functions.

    What the module only declares is looked up in `symbols`, whose values are addresses or ctypes functions and
    pointers, and then in the process.
    """

    __slots__ = ("_loaded",)

    def __init__(self, ir: str | bytes, symbols: Mapping[str, Any] | None = None, **options: Unpack[Options]) -> None:
        kept = dict(symbols or {})
        self._loaded = _native.Loaded(ir, {name: _address(value) for name, value in kept.items()}, kept, options)

    def address(self, name: str) -> int:
        """The address of a function or variable of the module, which is valid while this object lives."""
        address = self._loaded.address(name)
        if address is None:
            raise KeyError(name)
        return address

    def function(self, name: str, result: Any, *parameters: Any) -> Any:
        """The function `name` as a callable with these ctypes types, or `None` for no result."""
        function = ctypes.CFUNCTYPE(result, *parameters)(self.address(name))
        vars(function)["_module"] = self._loaded
        return function


def _address(value: Any) -> int:
    if isinstance(value, int):
        return value
    # ctypes would make a temporary copy of a string.
    if isinstance(value, str):
        raise TypeError("a symbol is an address or a ctypes function or pointer, not str")
    return ctypes.cast(value, ctypes.c_void_p).value or 0
