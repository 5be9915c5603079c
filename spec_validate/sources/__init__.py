"""Launches found in scripts, Markdown and YAML."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..args.command import read_command, split_command
from ..args.edits import Edit
from ..text.decoding import decode, read_bytes
from ..text.limits import SourceError
from .folders import files_under
from .found import FoundLaunch, Source

__all__ = [
    "FoundLaunch", "Source", "SourceError", "files_under", "parse_source", "read_source", "rewritten",
]  # fmt: skip


def read_source(path: str) -> Source:
    return parse_source(read_bytes(path), path)


def parse_source(data: bytes, name: str) -> Source:
    text, encoding = decode(data)
    launches = []
    for match in re.finditer(r"(?m)^[^#\n]*sglang(?:\.launch_server| serve)(?:\\\n|.)*", text):
        env, words = read_command(split_command(match[0]))
        line = text.count("\n", 0, match.start()) + 1
        lines, env_lines = (line,) * len(words), dict.fromkeys(env, line)
        launches.append(FoundLaunch(line, "", words, lines, env, env_lines, None, None, (), {}, {}))
    return Source(text, encoding, tuple(launches), ())


def rewritten(source: Source, edits: Sequence[tuple[FoundLaunch, Sequence[Edit], str]]) -> str:
    raise SourceError("This file cannot be edited.")
