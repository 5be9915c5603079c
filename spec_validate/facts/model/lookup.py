"""Finds the target's and the draft's config for one call."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any, Literal

from ...unknown import MissingFact
from .config import Config
from .model import Model

ModelSource = str | os.PathLike[str] | Mapping[str, Any]
Role = Literal["model", "draft_model"]


class ModelLookup:
    def __init__(self, supplied: Mapping[Role, ModelSource | None], download: bool) -> None:
        self.supplied = supplied
        self.download = download
        self.notes: list[str] = []  # where each config came from
        self.assumptions: list[str] = []
        self._found: dict[tuple[Role, str], Model] = {}

    def find(self, role: Role, path: str) -> Model:
        if (role, path) not in self._found:
            try:
                with open(os.path.join(path, "config.json")) as file:
                    self._found[role, path] = Model(Config(json.load(file)))
            except OSError:
                raise MissingFact(role, f"No config.json was found for the {role}.") from None
        return self._found[role, path]
