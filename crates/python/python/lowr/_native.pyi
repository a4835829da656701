from collections.abc import Mapping
from typing import Self, final

__all__ = ["VERSION", "Error", "Loaded", "compile"]

VERSION: str

class Error(Exception):
    line: int | None
    column: int | None
    function: str | None

@final
class Loaded:
    def __new__(cls, ir: str | bytes, symbols: dict[str, int], kept: object, options: Mapping[str, object]) -> Self: ...
    def address(self, name: str) -> int | None: ...

def compile(ir: str | bytes, options: Mapping[str, object]) -> bytes: ...
