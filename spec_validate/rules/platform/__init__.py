"""Devices and their defaults."""

from ..step import Group

RUNTIME = Group()
BACKENDS = Group()
AMD = Group()
NCCL_PRE_WARM = Group()
MEGAKERNELS = Group()
