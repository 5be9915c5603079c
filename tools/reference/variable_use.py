"""Which SGLANG_* variables an installed release reads, as differences from those it declares.

Any mention in code, in a string or in a compiled extension counts as a read, so a variable that
is missing here is certainly unread. Comments, tests and the declarations themselves don't count.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_NAME = re.compile(r"SGLANG_[A-Z0-9_]+")
_SKIPPED_SUFFIXES = (".md", ".pyc")


def _in_python(text: str, *, declares: bool) -> Iterator[str]:
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Attribute):
            yield node.attr
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            yield node.id
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and not declares:
            yield from _NAME.findall(node.value)


def _mentions(package: Path) -> Iterator[str]:
    for path in package.rglob("*"):
        inner = path.relative_to(package)
        if not path.is_file() or inner.parts[0] == "test" or path.suffix in _SKIPPED_SUFFIXES:
            continue
        text = path.read_bytes().decode("utf-8", "replace")
        if path.suffix != ".py":
            yield from _NAME.findall(text)
        elif "SGLANG_" in text:
            yield from _in_python(text, declares=inner == Path("srt/environ.py"))


def variable_use(package: Path, environment: dict[str, Any]) -> dict[str, list[str]]:
    declared = environment["variables"]
    read = {name for name in _mentions(package) if _NAME.fullmatch(name)}
    for name in read & declared.keys():
        read.update(filter(None, map(declared[name].get, ("old_name", "follows"))))
    read.update(old for old, new in environment["renamed"].items() if new["to"] in read)
    ours = {name for name in declared.keys() | read if name.startswith("SGLANG_")}
    return {
        "declared_but_unread": sorted(ours - read),
        "undeclared": sorted(ours - declared.keys()),
    }
