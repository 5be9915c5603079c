"""Failures that come after the hooks, in the order in which SGLang meets them."""

from ..step import Group

RULES = Group()
