"""The KV cache's type, layout and sharding."""

from .compatibility import COMPATIBILITY
from .dtypes import DTYPES
from .nvfp4 import NVFP4_DEQUANT
from .page_major import PAGE_MAJOR
from .prefill_only import PREFILL_ONLY_BACKEND, PREFILL_ONLY_FLAGS
from .sharding import SHARDING
from .unified_memory import UNIFIED_MEMORY

__all__ = [
    "COMPATIBILITY",
    "DTYPES",
    "NVFP4_DEQUANT",
    "PAGE_MAJOR",
    "PREFILL_ONLY_BACKEND",
    "PREFILL_ONLY_FLAGS",
    "SHARDING",
    "UNIFIED_MEMORY",
]
