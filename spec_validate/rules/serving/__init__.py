"""The server itself: protocols, tokenizers, media, scheduling and variables."""

from ..step import Group

VARIABLE_VALUES = Group()
REMOVED_OPTIONS = Group()
FRONT_END = Group()
REQUEST_LIMITS = Group()
PROTOCOLS = Group()
MISSING_DEFAULTS = Group()
PREFILL_DECODE_INTERVAL = Group()
GRAMMAR = Group()
LOAD_BALANCE = Group()
TOKENIZER_BATCHING = Group()
VARIABLES = Group()
OTHER = Group()
TRAINING_FREE_LOOP = Group()
FINAL_TOPOLOGY = Group()
FINAL_SCHEDULING = Group()
FINAL_OTHER = Group()
