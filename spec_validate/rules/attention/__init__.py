"""Attention backends, determinism and the page size."""

from ..step import Group

SAMPLING_BACKEND = Group()
DETERMINISM = Group()
BACKEND = Group()
LINEAR = Group()
PAGE_SIZE = Group()
MULTI_ITEM_SCORING = Group()
