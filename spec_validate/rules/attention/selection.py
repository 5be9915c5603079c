"""Which attention backend a launch has selected."""

from __future__ import annotations

from ..launch import Launch

# No default and no model's hook ever picks these, so they are ruled out even where the GPU or the
# model, and with it the default backend, is unknown.
_ONLY_ON_REQUEST = (
    "cutlass_mla", "dual_chunk_flash_attn", "flashmla", "flex_attention", "hpc_ops", "intel_xpu",
)  # fmt: skip
# Nor these, but for Kimi-K3.
_KIMI_K3_DEFAULTS = ("cutedsl_mla", "tokenspeed_mla")

GENERAL = ("attention_backend",)
DECODE = ("decode_attention_backend", *GENERAL)
ANY_PHASE = ("prefill_attention_backend", *DECODE)


def _is_ruled_out(launch: Launch, backend: str) -> bool:
    if backend in _KIMI_K3_DEFAULTS:
        needs_a_request = not launch.architecture.startswith("KimiK3")
    else:
        needs_a_request = backend in _ONLY_ON_REQUEST
    return needs_a_request and all(getattr(launch.given, field) != backend for field in ANY_PHASE)


def selects(launch: Launch, backend: str, fields: tuple[str, ...]) -> bool:
    """Whether one of the fields names the backend, even if a phase's own field overrides it."""
    state = vars(launch)
    is_unsure = False
    for field in fields:
        if field not in state:
            is_unsure = True
        elif state[field] == backend:
            return True
    if not is_unsure or _is_ruled_out(launch, backend):
        return False
    return any(getattr(launch, field) == backend for field in fields)
