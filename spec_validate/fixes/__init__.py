"""Edits that clear an error. Nothing is offered that was not checked again."""

from .records import Fix, Repair
from .search import fixes_for, repaired

__all__ = ["Fix", "Repair", "fixes_for", "repaired"]
