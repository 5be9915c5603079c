"""What SGLang reads from the header of a checkpoint's safetensors files."""

from __future__ import annotations

import os
import re

from .checkpoint import Checkpoint
from .json_file import MAX_BYTES, BadConfig, parse_document

_INDEX = "model.safetensors.index.json"
_EXPERT_WEIGHT = r"\.experts\.\d+\.(w[123]|(down|up|gate)_proj)\.weight$"


def expert_dtype(checkpoint: Checkpoint) -> str | None:
    """The safetensors type of the routed experts' weights; None if they are not at hand."""
    names = checkpoint.file_names()
    shards = [name for name in names if name.endswith(".safetensors")]
    if not shards:
        return None
    is_expert = re.compile(_EXPERT_WEIGHT).search
    shard_of = (checkpoint.sibling(_INDEX) or {}).get("weight_map") if _INDEX in names else None
    shard = shards[0]
    if isinstance(shard_of, dict):
        shard = next((file for weight, file in shard_of.items() if is_expert(weight)), "")
    if shard not in shards:
        return None
    header = _header(os.path.join(checkpoint.folder or "", shard))
    tensor = next((tensor for weight, tensor in header.items() if is_expert(weight)), None)
    return str(tensor.get("dtype")) if isinstance(tensor, dict) else None


def _header(path: str) -> dict[str, object]:
    try:
        with open(path, "rb") as file:
            size = int.from_bytes(file.read(8), "little")
            return parse_document(file.read(size)).values if size <= MAX_BYTES else {}
    except (OSError, BadConfig):
        return {}
