"""Prefill, decode and encoder disaggregation."""

from ..step import Group

PREFILL_DECODE = Group()
ENCODER = Group()
