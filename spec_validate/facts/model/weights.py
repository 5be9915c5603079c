"""What SGLang reads from the header of a checkpoint's safetensors files."""

from __future__ import annotations

import os
import re
from functools import lru_cache

from .json_file import MAX_BYTES, BadConfig, parse_document, read_document

_INDEX = "model.safetensors.index.json"
_EXPERT_WEIGHT = r"\.experts\.\d+\.(w[123]|(down|up|gate)_proj)\.weight$"


def expert_dtype(folder: str | None) -> str | None:
    """The safetensors type of the routed experts' weights; None if they are not at hand."""
    if folder is None:
        return None
    try:
        shards = tuple(sorted(name for name in os.listdir(folder) if name.endswith(".safetensors")))
        status = os.stat(os.path.join(folder, shards[0]))
        return _expert_dtype(folder, shards, (status.st_ino, status.st_size, status.st_mtime_ns))
    except (OSError, IndexError, BadConfig):
        return None


@lru_cache(maxsize=16)
def _expert_dtype(folder: str, shards: tuple[str, ...], version: tuple[int, ...]) -> str | None:
    is_expert = re.compile(_EXPERT_WEIGHT).search
    index = read_document(os.path.join(folder, _INDEX))
    shard_of = None if index is None else index.values.get("weight_map")
    shard = shards[0]
    if isinstance(shard_of, dict):
        shard = next((file for weight, file in shard_of.items() if is_expert(weight)), "")
    header = _header(os.path.join(folder, shard)) if shard in shards else {}
    tensor = next((tensor for weight, tensor in header.items() if is_expert(weight)), None)
    return str(tensor.get("dtype")) if isinstance(tensor, dict) else None


def _header(path: str) -> dict[str, object]:
    with open(path, "rb") as file:
        size = int.from_bytes(file.read(8), "little")
        return parse_document(file.read(size)).values if size <= MAX_BYTES else {}
