"""Find out whether SGLang will refuse your server arguments, with no GPU and no SGLang."""

from .api import check, validate
from .args.server_args import ServerArgs
from .errors import UsageError
from .facts.hardware import Hardware
from .report import Finding, Report
from .unknown import UNKNOWN

__all__ = [
    "UNKNOWN",
    "Finding",
    "Hardware",
    "Report",
    "ServerArgs",
    "UsageError",
    "check",
    "validate",
]
