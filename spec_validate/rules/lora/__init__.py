"""LoRA adapters."""

from ..step import Group

MOE_RUNNER = Group()
CHECKS = Group()
