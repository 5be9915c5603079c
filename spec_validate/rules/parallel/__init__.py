"""Tensor, data, context, pipeline and expert parallelism."""

from ..step import Group

DEPRECATED_DP_ATTENTION = Group()
PREFILL_CP_PLATFORM = Group()
LEGACY_CP = Group()
DECODE_CP = Group()
DWDP = Group()
DATA = Group()
CONTEXT = Group()
SHARDED_LAYERS = Group()
EXPERTS = Group()
PIPELINE_OVERLAP = Group()
BOUNDARY_REDUCTION = Group()
LAYERNORM_SP = Group()
