"""The facts that SGLang derives from a model's config."""

from __future__ import annotations

from .config import Config


class Model:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.text = Config(config.get("text_config") or config.values)
        self.architectures: list[str] = config.get("architectures") or []
        self.architecture = self.architectures[0] if self.architectures else ""
