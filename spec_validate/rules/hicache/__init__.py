"""The hierarchical cache."""

from ..step import Group

RATIO = Group()
HOOK = Group()
