"""Which reader a file needs."""

from __future__ import annotations

import os
import re
from typing import Literal

Kind = Literal["shell", "yaml", "markdown"]
_SUFFIXES: dict[str, Kind] = {
    ".sh": "shell", ".bash": "shell", ".sbatch": "shell", ".slurm": "shell",
    ".yaml": "yaml", ".yml": "yaml", ".md": "markdown", ".mdx": "markdown", ".markdown": "markdown",
}  # fmt: skip
_PROGRAMS = (".py", ".ipynb", ".js", ".jsx", ".ts", ".tsx", ".go", ".rs", ".ps1", ".bat", ".cmd")
_OTHER_INTERPRETER = re.compile(r"#!.{0,200}\b(?:python|node|perl|ruby|pwsh)")
_FIRST_STATEMENT = re.compile(r"^[ \t]*([^#\s].*)", re.MULTILINE)
_YAML_START = re.compile(
    r"""---|%YAML|\{\s*(?:"|$)|\[\s*(?:\{|$)|(?:- )?["']?[\w.-]+["']?:(?:\s|$)"""
)
_FENCE = re.compile(r"^[ \t]*(?:```|~~~)", re.MULTILINE)


def kind_named(name: str) -> Kind | None:
    return _SUFFIXES.get(os.path.splitext(name)[1].lower())


def kind_of(name: str, text: str) -> Kind | None:
    """None for a program, which may build its launch in ways that we would misread."""
    if kind := kind_named(name):
        return kind
    if name.lower().endswith(_PROGRAMS) or _OTHER_INTERPRETER.match(text):
        return None
    if text.startswith("#!"):
        return "shell"
    if _FENCE.search(text):
        return "markdown"
    first = _FIRST_STATEMENT.search(text)
    return "yaml" if first and _YAML_START.match(first[1]) else "shell"
