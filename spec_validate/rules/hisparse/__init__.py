"""The hierarchical sparse cache."""

from ..step import Group

CHECKS = Group()
