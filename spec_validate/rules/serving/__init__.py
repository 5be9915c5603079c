"""The server itself: protocols, tokenizers, media, scheduling and variables."""

from ..step import Group
from .defaults import MISSING_DEFAULTS as MISSING_DEFAULTS
from .defaults import PREFILL_DECODE_INTERVAL as PREFILL_DECODE_INTERVAL

VARIABLE_VALUES = Group()
REMOVED_OPTIONS = Group()
FRONT_END = Group()
REQUEST_LIMITS = Group()
PROTOCOLS = Group()
GRAMMAR = Group()
LOAD_BALANCE = Group()
TOKENIZER_BATCHING = Group()
VARIABLES = Group()
OTHER = Group()
TRAINING_FREE_LOOP = Group()
FINAL_TOPOLOGY = Group()
FINAL_SCHEDULING = Group()
FINAL_OTHER = Group()
