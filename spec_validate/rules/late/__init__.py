"""Failures that come after the hooks. All of them concern speculation."""

from ..common import is_speculative
from ..step import Deferred
from ..working_values import working_value

__all__ = ["RULES"]

# Late rules guard these and not the fields, which the hooks have resolved all the same.
working_value("usable_draft", True)
working_value("usable_draft_shape", True)
working_value("usable_backend", True)

RULES = Deferred(__package__, "stages.STEPS", when=is_speculative)
