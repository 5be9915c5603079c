"""What reading a file yields."""

from __future__ import annotations

from typing import NamedTuple

from ..facts.release import ReleaseChoice


class FoundLaunch(NamedTuple):
    line: int
    label: str
    words: tuple[str, ...]
    lines: tuple[int, ...]
    env: dict[str, str]
    env_lines: dict[str, int]
    gpu: str | None
    release: ReleaseChoice | None
    extra_flags: tuple[str, ...]
    extra_choices: dict[str, list[str]]
    files: dict[str, str]


class Source(NamedTuple):
    text: str
    encoding: str
    launches: tuple[FoundLaunch, ...]
    problems: tuple[tuple[int, str], ...]
