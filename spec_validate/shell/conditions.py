"""Decides the tests whose operands are known, so that a branch never taken is not checked."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Sequence

_NUMBER = re.compile(r"-?[0-9]{1,18}")
_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "-eq": operator.eq, "-ne": operator.ne, "-lt": operator.lt,
    "-le": operator.le, "-gt": operator.gt, "-ge": operator.ge,
}  # fmt: skip
_MOST_WORDS = 100


def outcome(words: Sequence[str | None]) -> bool | None:
    """Of the inside of `[ ]` or `[[ ]]`, where None stands for what is unknown."""
    if len(words) > _MOST_WORDS or "(" in words:
        return None
    for joiners, decisive in (("||", "-o"), True), (("&&", "-a"), False):
        index = next((i for i, word in enumerate(words) if i and word in joiners), None)
        if index is not None:
            sides = outcome(words[:index]), outcome(words[index + 1 :])
            return decisive if decisive in sides else None if None in sides else not decisive
    if len(words) > 1 and words[0] == "!":
        return negated(outcome(words[1:]))
    known = [word for word in words if word is not None]
    return _comparison(known) if len(known) == len(words) else None


def negated(status: bool | None) -> bool | None:
    return None if status is None else not status


def _comparison(words: list[str]) -> bool | None:
    if len(words) < 2:
        return any(words)
    if len(words) == 2:
        return {"-n": bool(words[1]), "-z": not words[1]}.get(words[0])
    left, test, right = words[0], words[1], words[-1]
    if len(words) == 3 and test in ("=", "==", "!="):
        is_same = matches(left, right)
        return negated(is_same) if test == "!=" else is_same
    if len(words) == 3 and test in _COMPARISONS and all(map(_NUMBER.fullmatch, (left, right))):
        return _COMPARISONS[test](int(left), int(right))
    return None


def matches(subject: str, pattern: str) -> bool | None:
    """None for a pattern with wildcards, whose meaning depends on how it was quoted."""
    return None if re.search(r"[*?\[(]", pattern) else subject == pattern


def is_about_files(words: Sequence[str | None]) -> bool:
    return any(word and re.fullmatch(r"-[b-mp-y]|-[LS]", word) for word in words)
