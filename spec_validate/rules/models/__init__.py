"""Each architecture's own hooks."""

from ..step import Group

EARLY_DEFAULTS = Group()
HOOK = Group()
GLM5_CHUNKED_PREFILL = Group()
GLM5_PREFILL_GRAPH = Group()
