"""How much we read before refusing. docs/files.md lists these figures."""

from __future__ import annotations

FILE_BYTES = 4 * 2**20
YAML_DEPTH = 100
YAML_NODES = 200_000  # with every alias written out
YAML_CHARACTERS = 16 * 2**20  # likewise
SHELL_DEPTH = 40
SHELL_STEPS = 500_000  # words expanded and variables copied, in one file
VALUE_CHARACTERS = 2**20
EXPANDED_CHARACTERS = 16 * 2**20
LAUNCHES = 5_000


class SourceError(ValueError):
    """A file cannot be read or edited, or is past a limit. The message never quotes its text."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class LimitError(SourceError):
    """The input may be valid, but is more than we read."""


def require_within(amount: int, limit: int, what: str, line: int | None = None) -> None:
    if amount > limit:
        raise LimitError(f"Past the limit of {limit:,} {what}.", line)
