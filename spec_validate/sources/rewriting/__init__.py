"""Edits launches in their file's own text."""

from .rewrite import rewritten

__all__ = ["rewritten"]
