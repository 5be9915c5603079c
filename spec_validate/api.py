"""`check` and `validate`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .args.server_args import ServerArgs, input_of
from .report import Report
from .request import Keywords, request_of
from .verdict import Verdict

if TYPE_CHECKING:
    from typing_extensions import Unpack


def check(server_args: object, **keywords: Unpack[Keywords]) -> Report:
    """Report everything that SGLang would refuse or change. A bad launch never raises."""
    return Verdict(input_of(server_args), request_of(keywords)).report()


def validate(server_args: object, **keywords: Unpack[Keywords]) -> ServerArgs:
    """Return the resolved arguments, or raise the first error that SGLang would raise."""
    report = check(server_args, **keywords)
    if report.error is not None:
        raise report.error
    return report.resolved
