"""Speculative decoding."""

from ..step import Group

HOOK = Group()
AUX_HIDDEN_STATES = Group()
