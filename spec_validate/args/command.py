"""Separates SGLang's own words from the rest of a command."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from ..unknown import UnknownWord

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


class Command(NamedTuple):
    env: dict[str, str]
    words: tuple[str, ...]


def split_command(text: str) -> list[str]:
    return shlex.split(text.replace("\\\n", ""), comments=True)


def launcher_end(words: Sequence[str]) -> int:
    """The index of the first word that belongs to SGLang."""
    for index, word in enumerate(words):
        if word.startswith("--"):
            break
        if word.endswith(("sglang.launch_server", "sglang/launch_server.py")):
            return index + 1
        if word == "serve" and index and os.path.basename(words[index - 1]) == "sglang":
            return index + 1
    return next((i for i, word in enumerate(words) if not _ASSIGNMENT.match(word)), len(words))


def read_command(words: Sequence[str]) -> Command:
    start = launcher_end(words)
    env = {}
    for word in words[:start]:
        if _ASSIGNMENT.match(word):
            name, _, value = word.partition("=")
            env[name] = UnknownWord(value) if isinstance(word, UnknownWord) else value
    own = list(words[start:])
    if start and words[start - 1] == "serve":
        own = _without_serve_options(own)
        if own and not own[0].startswith("-"):
            own.insert(0, "--model-path")
    return Command(env, tuple(own))


def _without_serve_options(words: list[str]) -> list[str]:
    """`sglang serve` takes these for itself."""
    return [
        word
        for before, word in zip(["", *words], words, strict=False)
        if "--model-type" not in (before, word.partition("=")[0])
    ]
