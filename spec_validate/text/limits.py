"""How much we read before refusing. docs/files.md lists these figures."""

from __future__ import annotations

FILE_BYTES = 4 * 2**20
CONFIG_BYTES = 2**18
YAML_DEPTH = 100
YAML_NODES = 200_000  # with every alias written out
YAML_CHARACTERS = 16 * 2**20  # likewise
SHELL_DEPTH = 40
SHELL_STEPS = 200_000
VALUE_CHARACTERS = 2**18
EXPANDED_CHARACTERS = 8 * 2**20
LAUNCHES = 2_000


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


class Budget:
    """The work left for one file, shared by all its scripts."""

    longest_value = VALUE_CHARACTERS

    def __init__(self) -> None:
        self._steps = 0
        self._characters = 0

    def step(self, count: int = 1) -> None:
        self._steps += count
        require_within(self._steps, SHELL_STEPS, "words and steps in following a file's commands")

    def expand(self, characters: int) -> None:
        self._characters += characters
        require_within(characters, VALUE_CHARACTERS, "characters in one expanded value")
        require_within(self._characters, EXPANDED_CHARACTERS, "characters of variable expansion")
