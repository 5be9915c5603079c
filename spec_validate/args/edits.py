"""Small changes to a launch."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from ..unknown import UnknownWord
from .command import launcher_end
from .options import options_of
from .scanner import Use, scan


class Edit(NamedTuple):
    """`name` is a `--flag` or a variable. `values` are command-line words; a switch has none."""

    action: Literal["set", "drop", "set-variable", "drop-variable"]
    name: str
    values: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.action == "set":
            return f"set {shell_text([self.name, *self.values])}"
        if self.action == "set-variable":
            return f"set {self.name}={shlex.quote(self.values[0])}"
        return f"{'drop' if self.action == 'drop' else 'unset'} {self.name}"


def shell_text(words: Iterable[str]) -> str:
    """Quoted for a shell. An unknown word stays as it was written, for the shell to expand."""
    return " ".join(word if isinstance(word, UnknownWord) else shlex.quote(word) for word in words)


def uses_of(flag: str, uses: Iterable[Use], release: str) -> list[Use]:
    """Where a flag stands, under any of its spellings."""
    option = options_of(release).by_flag.get(flag)
    return [use for use in uses if use.flag == flag or (option and use.option is option)]


def edited_command(command: Sequence[str], edits: Iterable[Edit], release: str) -> tuple[str, ...]:
    """Applies the edits to flags, and to variables that the command itself assigns."""
    start = launcher_end(command)
    launcher, words = list(command[:start]), list(command[start:])
    for edit in edits:
        if edit.action in ("set", "drop"):
            _edit_flag(words, edit, release)
            continue
        prefix = f"{edit.name}="
        assignment = [prefix + value for value in edit.values]
        launcher = [
            new for old in launcher for new in (assignment if old.startswith(prefix) else [old])
        ]
    return (*launcher, *words)


def _edit_flag(words: list[str], edit: Edit, release: str) -> None:
    replacement = [edit.name, *edit.values] if edit.action == "set" else []
    for use in reversed(uses_of(edit.name, scan(words, release), release)):
        if replacement and use.values:
            replacement[0] = words[use.start].partition("=")[0]  # keep the user's spelling
        words[use.start : use.stop], replacement = replacement, []
    words += replacement
