"""Flags that only some architectures accept, and settings that apply to every target."""

from __future__ import annotations

from ..launch import Launch
from ..step import Group, Rejected, by_release, resolver, rule
from .families import architectures_for, is_deepseek_v41
from .variables import default_variable

_LAYER_SPLIT_HINT = "Drop --enable-dsa-cache-layer-split; it is for DeepSeek-V3.2 and GLM-5."
_ENCODER_FIELDS = (
    "encoder_only",
    "language_only",
    "enable_prefix_mm_cache",
    "enable_broadcast_mm_inputs_process",
    "mm_enable_dp_encoder",
)
_V41_SERVES_TEXT_UNDER_PD = by_release({"0.5.19": False, "0.5.22": True})


@resolver(
    "kimi-k31-runtime-variables",
    sets=("CUDA_MODULE_LOADING", "PYTORCH_CUDA_ALLOC_CONF"),
    since="1.0.1",
)
def tune_runtime_for_kimi_k31(launch: Launch) -> None:
    """The switch is named after one model, but works for any."""
    if not launch.env.get("SGLANG_ENABLE_NV_MEGA_RUNTIME_K31_GB_OPTIMIZATION"):
        return
    default_variable(launch, "CUDA_MODULE_LOADING", "EAGER")
    if not launch.env.is_set("PYTORCH_ALLOC_CONF"):
        default_variable(launch, "PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True")


@resolver("mamba-radix-cache-reset", sets=("uses_mamba_radix_cache",))
def reset_mamba_radix_cache(launch: Launch) -> None:
    launch.uses_mamba_radix_cache = False


@rule(
    "dsa-layer-split-architecture",
    until="0.5.23",
    guards=("enable_dsa_cache_layer_split",),
    hint=_LAYER_SPLIT_HINT,
)
def layer_split_needs_dsa(launch: Launch) -> None:
    if launch.enable_dsa_cache_layer_split and not launch.model.is_dsa:
        raise Rejected(
            ValueError,
            "--enable-dsa-cache-layer-split is only supported for DSA "
            "(DeepSeek Sparse Attention) models.",
        )


@rule(
    "dsa-layer-split-architecture",
    since="1.0.1",
    guards=("enable_dsa_cache_layer_split",),
    hint=_LAYER_SPLIT_HINT,
)
def layer_split_needs_dsa_or_an_npu(launch: Launch) -> None:
    if not launch.enable_dsa_cache_layer_split:
        return
    if launch.model.is_deepseek_v4:
        raise Rejected(
            ValueError,
            "--enable-dsa-cache-layer-split for the DeepSeek-V4 compressed-KV family "
            "is only implemented on NPU.",
        )
    if not launch.model.is_dsa:
        raise Rejected(
            ValueError,
            "--enable-dsa-cache-layer-split is only supported for DSA (DeepSeek Sparse "
            "Attention) models and the DeepSeek-V4 compressed-KV family.",
        )


@rule(
    "cp-decode-attn-tp-architecture",
    guards=("enable_cp_decode_attn_tp",),
    hint="Drop --enable-cp-decode-attn-tp; it is for DeepSeek-V4 and GLM-5.",
)
def decode_attention_tp_needs_replicated_linears(launch: Launch) -> None:
    if not launch.enable_cp_decode_attn_tp:
        return
    supported = architectures_for(launch, "cp_decode_attn_tp")
    if launch.model.architecture not in supported:
        raise Rejected(
            ValueError,
            "--enable-cp-decode-attn-tp is only supported for models whose attention linears "
            "are replicated across CP ranks (attn_tp_size=1). "
            f"Got {launch.model.architecture}; supported: {sorted(supported)}.",
        )


@rule(
    "dsa-text-model-wrapper",
    since="1.0.1",
    hint="Serve the text model's own checkpoint, or use a release that knows this wrapper.",
)
def dsa_text_model_needs_a_known_wrapper(launch: Launch) -> None:
    wrapper = launch.architecture
    if not wrapper or wrapper in architectures_for(launch, "deepseek_family"):
        return
    if launch.model.is_dsa and launch.model.dsa_config is not launch.model.config:
        hosted = (launch.model.text.get("architectures") or [None])[0]
        raise Rejected(
            ValueError,
            f"{wrapper} hosts the DeepSeek sparse-attention text model {hosted} but is not "
            "registered for the DeepSeek-family argument overrides that configure its DSA "
            "backends.",
            flags=("--model-path",),
        )


@resolver("sparse-head-overlap", sets=("disable_overlap_schedule",))
def sparse_head_disables_overlap(launch: Launch) -> None:
    if launch.env.is_set("SGLANG_EMBEDDINGS_SPARSE_HEAD"):
        launch.disable_overlap_schedule = True


@rule(
    "language-model-only-encoder-flag",
    hint="Drop --language-model-only, or the flag that needs the multimodal encoder.",
)
def language_model_only_has_no_encoder(launch: Launch) -> None:
    for field in _ENCODER_FIELDS:
        if getattr(launch, field):
            flag = "--" + field.replace("_", "-")
            raise Rejected(
                ValueError,
                f"--language-model-only cannot be combined with {flag}",
                flags=("--language-model-only", flag),
            )


@rule(
    "language-model-only-disaggregation",
    hint="Drop --language-model-only, or serve without --disaggregation-mode.",
)
def language_model_only_is_not_disaggregated(launch: Launch) -> None:
    if launch.disaggregation_mode == "null":
        return
    if not (_V41_SERVES_TEXT_UNDER_PD[launch.release] and is_deepseek_v41(launch)):
        raise Rejected(
            ValueError,
            "--language-model-only is incompatible with --disaggregation-mode prefill/decode",
            flags=("--language-model-only", "--disaggregation-mode"),
        )


@rule("language-model-only-architecture", hint="Drop --language-model-only for this model.")
def language_model_only_needs_support(launch: Launch) -> None:
    supported = architectures_for(launch, "language_model_only")
    architectures = list(launch.model.architectures)
    if not any(name in supported for name in architectures):
        raise Rejected(
            ValueError,
            f"--language-model-only does not support {architectures}. Supported: {supported}.",
            flags=("--language-model-only",),
        )


ARCHITECTURE_GATES = Group(
    layer_split_needs_dsa,
    layer_split_needs_dsa_or_an_npu,
    decode_attention_tp_needs_replicated_linears,
    dsa_text_model_needs_a_known_wrapper,
)

LANGUAGE_MODEL_ONLY = Group(
    language_model_only_has_no_encoder,
    language_model_only_is_not_disaggregated,
    language_model_only_needs_support,
    when=lambda launch: launch.language_model_only,
)
