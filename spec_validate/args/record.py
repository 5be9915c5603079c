"""The attrs decorator behind ServerArgs."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import attrs

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform
else:

    def dataclass_transform(**options: bool) -> Callable[[object], object]:
        return lambda function: function  # it only informs editors, and is slow to import


Class = TypeVar("Class", bound=type)


@dataclass_transform(kw_only_default=True, frozen_default=True)
def frozen_record(cls: Class) -> Class:
    """Generating attrs' methods for 600 fields would slow every import; ServerArgs has its own."""
    decorate = attrs.frozen(
        kw_only=True, slots=False, init=False, eq=False, repr=False, match_args=False
    )
    return decorate(cls)
