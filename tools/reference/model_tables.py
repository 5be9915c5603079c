"""Print what one installed SGLang release knows about models, as JSON.

`architectures` holds the lists of model classes that SGLang's ModelConfig consults, and
`quantization` the methods that it accepts. For `config_classes`, see that module.
"""

from __future__ import annotations

import ast
import contextlib
import inspect
import multiprocessing
import re
import textwrap
from collections.abc import Callable
from typing import Any

from . import machine
from .config_classes import Json, config_classes, served_architectures
from .output import print_json_and_exit

DEVICES = {"cuda": "h100", "rocm": "mi300x", "gfx95": "mi355x", "cpu": "cpu"}


def _function_tree(function: Callable[..., Any]) -> ast.AST:
    return ast.parse(textwrap.dedent(inspect.getsource(function)))


def _local_value(function: Callable[..., Any], name: str) -> Any:
    """The first value that a function assigns to a local name."""
    for node in ast.walk(_function_tree(function)):
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            return eval(ast.unparse(node.value), function.__globals__)
    raise LookupError(name)


def _bare_model(module: Any, architecture: str, is_draft: bool) -> Any:
    """A ModelConfig with no more than the shapes that every branch of it reads."""
    from transformers import PretrainedConfig

    sizes = (
        "hidden_size num_attention_heads num_hidden_layers vocab_size head_dim v_head_dim "
        "qk_nope_head_dim qk_rope_head_dim kv_lora_rank index_head_dim sliding_window "
        "num_nextn_predict_layers"
    )
    config = PretrainedConfig(architectures=[architecture])
    vars(config).update(dict.fromkeys(sizes.split(), 1024))
    vars(config).update(rope_parameters=None, compress_ratios=[], use_mla_nope=False)
    model = object.__new__(module.ModelConfig)
    model.hf_config = model.hf_text_config = config
    model.is_draft_model, model.speculative_algorithm = is_draft, "EAGLE"
    return model


def _attention(module: Any, architecture: str) -> int | None:
    """The head size that SGLang states for a model with latent attention."""
    model = _bare_model(module, architecture, False)
    with contextlib.suppress(Exception):
        model._derive_model_shapes()
    is_latent = getattr(model, "attention_arch", None) == module.AttentionArch.MLA
    return model.head_dim if is_latent else None


def _draft_name(module: Any, architecture: str) -> str:
    model = _bare_model(module, architecture, True)
    with contextlib.suppress(Exception):
        model._config_draft_model()
    return str(model.hf_config.architectures[0])


def _architectures() -> Json:
    from sglang.srt.configs import model_config as module

    quoted = re.findall(r'"([A-Z][A-Za-z0-9_]+)"', inspect.getsource(module))
    names = sorted({*quoted, *served_architectures(), *module.multimodal_model_archs})
    questions: dict[str, Callable[[str], Any]] = {
        "multimodal": lambda name: module.is_multimodal_model([name]),
        "not_generation": lambda name: not module.is_generation_model([name]),
        "encoder_decoder": lambda name: module.is_encoder_decoder_model([name]),
        "hybrid_swa": lambda name: module.is_hybrid_swa_model([name]),
        "attention_sinks": lambda name: name in module.SWA_SINK_ARCHS,
        "pure_ssm": lambda name: name in getattr(module, "PURE_SSM_ARCHITECTURES", ()),
        "dsa": lambda name: module.is_deepseek_dsa({"architectures": [name], "index_topk": 1}),
        "no_chunked_prefill": lambda n: not module.is_multimodal_chunked_prefill_supported([n]),
        "no_piecewise_graph": lambda name: module.is_piecewise_cuda_graph_disabled_model([name]),
        "piecewise_graph": lambda n: module.is_multimodal_piecewise_cuda_graph_supported([n]),
        "breakable_graph": lambda n: module.is_multimodal_breakable_cuda_graph_supported([n]),
    }
    lists = {key: list(filter(question, names)) for key, question in questions.items()}
    lists["text_only_by_default"] = _local_value(module.ModelConfig.__init__, "mm_disabled_models")
    head_dims = {name: _attention(module, name) for name in names}
    drafts = {name: _draft_name(module, name) for name in names}
    lists["embedding"] = [
        name
        for name in names
        if module.resolve_embedding_model_spec(
            [name], is_embedding_requested=False, is_embedding_gemma=False
        ).auto_enable_embedding
    ]
    return {
        "lists": lists,
        # null where the head size comes from the config
        "mla_head_dim": {n: size if size < 1024 else None for n, size in head_dims.items() if size},
        "as_draft": {name: draft for name, draft in drafts.items() if draft != name},
    }


def _quantization_methods(gpu: str) -> list[str]:
    machine.pretend(gpu)
    from sglang.srt.layers.quantization import QUANTIZATION_METHODS

    return list(QUANTIZATION_METHODS)


def _methods_by_device() -> Json:
    """SGLang registers its methods on import, so each device needs a process of its own."""
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        return {device: pool.apply(_quantization_methods, [gpu]) for device, gpu in DEVICES.items()}


def _quantization(methods: Json) -> Json:
    from sglang.srt.configs.model_config import ModelConfig

    verify = ModelConfig._verify_quantization
    return {
        "methods": methods,
        "rocm_allows": _local_value(verify, "rocm_supported_quantization"),
        "loads_checkpoints": _local_value(verify, "compatible_quantization_methods"),
    }


def _answer() -> dict[str, Any]:
    machine.load_libraries()
    methods = _methods_by_device()
    machine.pretend("h100")
    classes = config_classes()
    return {
        "config_defaults": {"classes": classes.pop("classes")},
        "config_classes": classes,
        "architectures": _architectures(),
        "quantization": _quantization(methods),
    }


if __name__ == "__main__":
    print_json_and_exit(_answer)
