"""DeepSeek-V4."""

from ...step import Group
from ..families import DEEPSEEK_V4, targets
from . import checks, defaults, mega_moe, prefill_cp, switches

HOOK = Group(
    defaults.STEPS,
    checks.STEPS,
    prefill_cp.STEPS,
    mega_moe.CHECKS,
    switches.STEPS,
    when=targets(*DEEPSEEK_V4),
)
