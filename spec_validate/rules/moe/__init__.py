"""Mixture-of-experts runners and all-to-all backends."""

from ..step import Group

MEGA_MOE = Group()
KERNELS = Group()
ALL_TO_ALL = Group()
SGL_MARLIN = Group()
TOKEN_BUDGETS = Group()
DEEPEP_V2 = Group()
