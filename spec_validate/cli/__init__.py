"""The `spec-validate` command."""

from __future__ import annotations

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from .arguments import parse_arguments
from .status import UNUSABLE, Unusable, complain


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    options = parse_arguments(sys.argv[1:] if arguments is None else arguments)
    try:
        status: int = import_module(f"{__name__}.{options.command}").run(options)
        sys.stdout.flush()
    except Unusable as error:
        complain(str(error))
        return UNUSABLE
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit
        return UNUSABLE
    except KeyboardInterrupt:
        return 130
    return status


def run_and_exit() -> NoReturn:
    """The process is ours, so the collector may skip what lives as long as it does."""
    gc.freeze()
    status = main()
    gc.freeze()
    sys.exit(status)
