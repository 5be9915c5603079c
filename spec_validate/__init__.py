"""Find out whether SGLang will refuse your server arguments, with no GPU and no SGLang."""

from .api import check, compare, repair, validate
from .args.server_args import ServerArgs
from .errors import UsageError
from .facts.hardware import Hardware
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
    "grid",
    "repair",
    "sweep",
    "validate",
]
