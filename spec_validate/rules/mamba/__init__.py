"""Mamba state and its radix cache."""

from ..step import Group

BACKEND = Group()
INT8_CHECKPOINT = Group()
RADIX_CACHE = Group()
