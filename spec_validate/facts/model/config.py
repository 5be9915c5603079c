"""A model's config.json, as transformers presents it to SGLang."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


class Config:
    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = values

    def get(self, key: str, default: Any = None) -> Any:
        """What `getattr(hf_config, key, default)` gives SGLang. Nested configs are mappings."""
        return self.values.get(key, default)
