"""Find out whether SGLang will refuse your server arguments, with no GPU and no SGLang."""

from .api import check, compare, repair, validate
from .args.server_args import ServerArgs
from .errors import UsageError
from .facts.hardware import Hardware
from .formulas import (
    get_compress_state_ring_size,
    get_compress_state_write_pad,
    validate_dflash_verify_batch,
)
from .report import Finding, Report
from .sweeps import grid, sweep
from .unknown import UNKNOWN

__all__ = [
    "UNKNOWN",
    "Finding",
    "Hardware",
    "Report",
    "ServerArgs",
    "UsageError",
    "check",
    "compare",
    "get_compress_state_ring_size",
    "get_compress_state_write_pad",
    "grid",
    "repair",
    "sweep",
    "validate",
    "validate_dflash_verify_batch",
]
