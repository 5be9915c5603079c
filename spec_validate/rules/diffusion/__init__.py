"""Diffusion language models."""

from ..step import Group

HOOK = Group()
