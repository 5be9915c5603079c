"""Launches that start, but not as the user would want."""

from ..common import is_speculative
from ..step import Group
from . import drafts, overrides, unread_flags, unread_variables

RULES = Group(
    Group(drafts.STEPS, overrides.STEPS, when=is_speculative),
    unread_flags.STEPS,
    unread_variables.variables_are_read,
)
