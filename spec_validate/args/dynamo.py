"""What `python -m dynamo.sglang` takes for itself before SGLang's parser sees the rest."""

from __future__ import annotations

from collections.abc import Sequence

CHOICES = {"load_format": ["gms"], "disaggregation_mode": ["agg", "pd", "encode"]}
# Words that Dynamo turns into SGLang's.
TRANSLATED = {
    "--disable-piecewise-cuda-graph": ("--cuda-graph-backend-prefill", "disabled"),
    "--embedding-worker": ("--is-embedding",),
}
# With these, SGLang's flags come from elsewhere too.
HIDES_FLAGS = ("--disagg-config", "--disagg-config-key")
NOT_LANGUAGE_MODELS = ("--image-diffusion-worker", "--video-generation-worker")
_FAMILIES = ("dyn-", "router-", "fpm-", "media-output-")
_NAMES = frozenset({
    "connector", "custom-jinja-template", "dedicated-mm-encoder", "disagg-config",
    "disagg-config-key", "discovery-backend", "dump-config-to", "durable-kv-events",
    "embedding-transfer-mode", "embedding-worker", "enable-local-indexer", "enable-multimodal",
    "enable-rl", "endpoint", "endpoint-types", "event-plane", "exclude-tools-when-tool-choice-none",
    "frontend-decoding", "health-check-payload", "migration-limit",
    "multimodal-embedding-cache-capacity-gb", "multimodal-encode-worker", "multimodal-processor",
    "multimodal-worker", "namespace", "output-modalities", "request-plane", "sglang-trace-level",
    "store-kv", "use-sglang-tokenizer",
})  # fmt: skip


def own_flags(words: Sequence[str]) -> tuple[str, ...]:
    flags = (word.partition("=")[0] for word in words if word.startswith("--"))
    return tuple(dict.fromkeys(flag for flag in flags if _is_own(flag[2:].removeprefix("no-"))))


def _is_own(name: str) -> bool:
    return name in _NAMES or name.startswith(_FAMILIES)
