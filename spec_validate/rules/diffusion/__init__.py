"""Diffusion language models."""

from ..step import Group
from . import algorithms, checkpoints, scheduling

HOOK = Group(
    algorithms.algorithm_exists,
    Group(scheduling.BACKEND, since="0.5.22"),
    algorithms.REQUIREMENTS,
    scheduling.NO_GRAPHS_ON_AMD,
    Group(scheduling.BACKEND, until="0.5.21"),
    scheduling.disable_overlap,
    checkpoints.STEPS,
    scheduling.UNSUPPORTED_FEATURES,
    when=lambda launch: launch.dllm_algorithm is not None,
)
