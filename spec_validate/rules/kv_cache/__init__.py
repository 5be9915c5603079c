"""The KV cache's type, layout and sharding."""

from ..step import Group

PREFILL_ONLY_FLAGS = Group()
NVFP4_DEQUANT = Group()
DTYPES = Group()
PREFILL_ONLY_BACKEND = Group()
SHARDING = Group()
COMPATIBILITY = Group()
PAGE_MAJOR = Group()
UNIFIED_MEMORY = Group()
