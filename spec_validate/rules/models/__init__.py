"""Each architecture's own hooks."""

from .. import mamba
from ..common import loads_from_an_instance
from ..step import Group
from . import (
    allreduce_fusion,
    deepseek,
    deepseek_v4,
    features,
    gemma,
    glm4,
    gpt_oss,
    kimi_k3,
    llama4,
    mimo,
    minimax,
    nemotron,
    qwen,
    unmirrored,
)
from .families import WITH_OWN_HOOK

_FAMILIES = Group(
    deepseek.HOOK,
    deepseek_v4.HOOK,
    gemma.HOOK,
    glm4.HOOK,
    gpt_oss.HOOK,
    kimi_k3.HOOK,
    llama4.HOOK,
    mimo.HOOK,
    minimax.HOOK,
    nemotron.HOOK,
    qwen.HOOK,
    when=lambda launch: launch.architecture in WITH_OWN_HOOK,
)

EARLY_DEFAULTS = Group(unmirrored.forget_early_defaults)
HOOK = Group(
    allreduce_fusion.determinism_forbids_fusion,
    features.reset_mamba_radix_cache,
    Group(
        features.ARCHITECTURE_GATES,
        unmirrored.architecture_is_mirrored,
        unmirrored.forget_what_its_hooks_set,
        _FAMILIES,
        mamba.RADIX_CACHE,
        features.sparse_head_disables_overlap,
        allreduce_fusion.STEPS,
        when=lambda launch: not loads_from_an_instance(launch),
    ),
)
