"""The compression engines. They know nothing of HTTP and do no I/O."""

from typing import TYPE_CHECKING, Any

from .pipeline.library import CompressedOutput, compress_output
from .pipeline.stats import Stats

if TYPE_CHECKING:
    from ..proxy.forward.library import Compressed, compress

__all__ = ["Compressed", "CompressedOutput", "Stats", "compress", "compress_output"]


def __getattr__(name: str) -> Any:
    """`compress` reads the protocols' messages, so it is written beside them. Users find it here."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from ..proxy.forward import library

    return getattr(library, name)
