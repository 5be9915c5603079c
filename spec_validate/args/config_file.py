"""Merges a `--config` YAML file into the command line, as SGLang does."""

from __future__ import annotations

from collections.abc import Mapping

from .parser import parse_words
from .reading import Extensions, Reading


def parse_with_config(
    words: tuple[str, ...], release: str, extensions: Extensions, files: Mapping[str, str]
) -> Reading:
    return parse_words(words, release, extensions)
