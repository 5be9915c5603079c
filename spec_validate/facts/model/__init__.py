"""What SGLang learns from a model's config, and where we find that config."""

from .checkpoint import Checkpoint
from .config import Config
from .lookup import ModelLookup
from .model import Model
from .supplied import ModelSource, supplied_checkpoint

__all__ = ["Checkpoint", "Config", "Model", "ModelLookup", "ModelSource", "supplied_checkpoint"]
