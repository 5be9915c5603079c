"""Memory budgets, prefill chunks and offloading."""

from ..step import Group

MAX_PREFILL_TOKENS = Group()
OFFLOAD = Group()
GPU_DEFAULTS = Group()
STATIC_FRACTION = Group()
PREFILL_BUDGET = Group()
