"""Launches that start, but not as the user would want."""

from ..step import Group

RULES = Group()
