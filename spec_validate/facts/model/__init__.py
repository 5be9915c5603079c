"""What SGLang learns from a model's config, and where we find that config."""

from .config import Config
from .lookup import ModelLookup, ModelSource
from .model import Model

__all__ = ["Config", "Model", "ModelLookup", "ModelSource"]
