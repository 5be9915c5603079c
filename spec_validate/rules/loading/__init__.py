"""Model paths, load formats, and what SGLang refuses in a model's config."""

from ..step import Group

SOURCE_PATHS = Group()
EXPERT_PACK = Group()
MODEL_CONFIG = Group()
LOAD_FORMAT = Group()
CAPABILITIES = Group()
