"""Reads the tables under data/, which tools.tables writes from each SGLang release."""

from __future__ import annotations

import json
import os
from functools import cache
from typing import Any

_DATA = os.path.join(os.path.dirname(__file__), "data")


@cache
def table(*path: str) -> dict[str, Any]:
    """The table at data/PATH.json. It is shared: never change it."""
    with open(os.path.join(_DATA, *path) + ".json", "rb") as file:
        content: dict[str, Any] = json.load(file)
    return content


RELEASES: tuple[str, ...] = tuple(table("releases")["releases"])
# Each field of any release, with its default in the first release that has it.
ALL_FIELDS: dict[str, Any] = table("releases")["defaults"]


def is_at_least(release: str, oldest: str) -> bool:
    return RELEASES.index(release) >= RELEASES.index(oldest)
