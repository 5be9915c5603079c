"""State that steps hand to one another besides SGLang's fields, with its starting values."""

from __future__ import annotations

from typing import Any

WORKING_VALUES: dict[str, Any] = {}


def working_value(name: str, start: Any = None) -> None:
    """Declare `launch.NAME`. Resolvers list it in `sets`; reports never show it."""
    WORKING_VALUES[name] = start


# SGLang's cuda_graph_config, one value a setting, so that each can be unknown on its own.
working_value("decode_graph_backend", "full")
working_value("decode_graph_max_bs")
working_value("decode_graph_bs")
working_value("prefill_graph_backend", "disabled")
working_value("prefill_graph_max_bs")
working_value("prefill_graph_bs")
working_value("prefill_graph_max_context_size")
working_value("prefill_graph_max_seq_len")
# The (phase, key) pairs that the user chose, which SGLang's automatic choices leave alone.
working_value("locked_graph_settings", frozenset())

# Guarded by hook rules that refuse the algorithm but leave its name good for the other hooks.
working_value("usable_algorithm", True)

# True after `--quantization unquant`, which resets the field to None.
working_value("quantization_opted_out", False)
