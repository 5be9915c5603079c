"""CUDA graphs."""

from ..step import Group

PERSISTENCE = Group()
CONFIG = Group()
TRTLLM_MLA_PREFILL = Group()
PREFILL_CP = Group()
PERSISTENCE_CHECKS = Group()
MAX_CONTEXT = Group()
