"""What the fix finder returns."""

from __future__ import annotations

from typing import NamedTuple

from ..args.edits import Edit
from ..args.server_args import ServerArgs


class Fix(NamedTuple):
    """Edits to make together. `warning` says so if they change GPUs or attention-DP width."""

    edits: tuple[Edit, ...]
    warning: str | None = None

    def __str__(self) -> str:
        text = ", ".join(map(str, self.edits))
        return f"{text} ({self.warning})" if self.warning else text


class Repair(NamedTuple):
    """`args` passes when launched with `env`, the whole environment after the edits."""

    args: ServerArgs
    env: dict[str, str]
    edits: tuple[Edit, ...]
    warning: str | None = None

    def __repr__(self) -> str:
        edits = str(Fix(self.edits, self.warning))
        return f"Repair(args={self.args!r}, edits={edits!r})"  # the environment holds secrets
