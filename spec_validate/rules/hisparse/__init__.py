"""The hierarchical sparse cache."""

from ..step import Group
from .backends import default_dsa_backend

__all__ = ["CHECKS", "default_dsa_backend"]

CHECKS = Group()
