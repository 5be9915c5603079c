"""Print what one installed SGLang release knows about models, as JSON.

`config_classes` holds what each config class makes of a key that config.json leaves out. It is
found by building the class once with no arguments and once for each changed argument.
`architectures` holds the lists of model classes that SGLang's ModelConfig consults.
"""

from __future__ import annotations

import ast
import contextlib
import inspect
import json
import multiprocessing
import os
import re
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from . import machine

Json = dict[str, Any]
OPAQUE = "<opaque>"
TEXT_KEYS = ("thinker_config", "llm_config", "language_config", "text_config")
STATE_KINDS = {
    "mamba2": "mamba2_config",
    "gdn": "hybrid_gdn_config",
    "kda": "kimi_linear_config",
    "lightning": "hybrid_lightning_config",
}
DEVICES = {"cuda": "h100", "rocm": "mi300x", "gfx95": "mi355x", "cpu": "cpu"}
LONGEST_DEFAULT = 300  # characters of JSON


def plain(value: Any) -> Any:
    if type(value).__name__ == "dtype":
        return str(value).removeprefix("torch.")
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError):
        return OPAQUE


def _is_property(cls: Any, name: str) -> bool:
    return isinstance(inspect.getattr_static(cls, name, None), property)


def _attributes(config: Any, inherited: set[str]) -> Json:
    found = {}
    for name in set(dir(config)) - inherited - set(config.attribute_map):
        if not name.startswith(("_", "base_model_")):
            try:
                value = getattr(config, name)
            except Exception:
                value = OPAQUE
            if not callable(value):
                found[name] = plain(value)
    return found


def _probes(cls: Any, default: Json, inherited: set[str]) -> dict[str, Json]:
    """The attributes that result from changing one number or switch, by its name."""
    probes = {}
    for name, value in sorted(default.items()):
        if value is None or isinstance(value, int):
            odd = name == "num_hidden_layers"  # shows a special last layer
            changed = not value if isinstance(value, bool) else (value or 48) * 2 + odd
            with contextlib.suppress(Exception):
                probes[name] = _attributes(cls(**{name: changed}), inherited)
    return probes


def _hidden_arguments(cls: Any) -> list[str]:
    """Keys that the class takes out of its keyword arguments and keeps no default for."""
    with contextlib.suppress(OSError, TypeError):
        keys = re.findall(r'kwargs\.(?:get|pop)\(\s*"(\w+)"', inspect.getsource(cls))
        return sorted({key for key in keys if not key.startswith("rope_")})
    return []


def _cycle(values: list[Any]) -> list[Any]:
    periods = range(1, len(values) + 1)
    return values[: next(n for n in periods if values[n:] == values[:-n])]


def _formula(name: str, seen: list[Json], inputs: list[str], hidden: list[str]) -> Json:
    """How the class derives `name`, as long as the keys under `unless` keep their defaults."""
    value = seen[0][name]
    for source in inputs:
        if all(probe.get(name) == probe.get(source) for probe in seen):
            return {"same_as": source}
    if inputs == ["hidden_size", "num_attention_heads"] and all(
        probe[name] == probe["hidden_size"] // probe["num_attention_heads"] for probe in seen
    ):
        return {"head_width": True}
    if "num_hidden_layers" in inputs and isinstance(value, list) and value:
        cycle = _cycle(value)
        sizes = {probe["num_hidden_layers"]: probe[name] for probe in reversed(seen)}
        if all(layers == (cycle * size)[:size] for size, layers in sizes.items()):
            others = [key for key in inputs if key != "num_hidden_layers"]
            return {"each_layer": cycle, "unless": others + hidden}
    if value == OPAQUE or len(json.dumps(value)) > LONGEST_DEFAULT:
        return {}
    return {"value": value, "unless": inputs + hidden}


def _discards(cls: Any, name: str) -> bool:
    """Whether the class derives the key even if config.json has it."""
    with contextlib.suppress(Exception):
        return bool(getattr(cls(**{name: 96}), name) != 96)
    return False


def _keys(cls: Any, inherited: set[str]) -> Json:
    default = _attributes(cls(), inherited)
    probes, hidden = _probes(cls, default, inherited), _hidden_arguments(cls)
    defaults, derived = {}, {}
    for name, value in sorted(default.items()):
        others = {key: probe for key, probe in probes.items() if key != name}
        inputs = [key for key, probe in others.items() if probe.get(name) != value]
        if _is_property(cls, name):
            derived[name] = {}
        elif inputs or value == OPAQUE or len(json.dumps(value)) > LONGEST_DEFAULT:
            derived[name] = _formula(name, [default, *others.values()], inputs, hidden)
            if derived[name] and not isinstance(value, list) and _discards(cls, name):
                derived[name]["always"] = True
        else:
            defaults[name] = value
    return {"defaults": defaults, "derived": derived}


def _stretching_ropes(cls: Any) -> list[str]:
    """The RoPE types whose factor lengthens the context, if no original length is given."""
    from sglang.srt.configs.model_config import get_context_length

    stretching = []
    for kind in ("linear", "yarn"):
        with contextlib.suppress(Exception):
            config = cls(rope_scaling={"rope_type": kind, "factor": 2.0}, rope_theta=1e4)
            if get_context_length(config) == 2 * get_context_length(cls()):
                stretching.append(kind)
    return stretching


def _text_part(cls: Any, pending: list[Any]) -> Json:
    """The class of the nested language model, and the keys that the outer class takes from it."""
    config = cls()
    key = next((key for key in TEXT_KEYS if hasattr(config, key)), "")
    text = getattr(config, key, None)
    if not hasattr(text, "attribute_map"):
        return {}
    lifted = []
    with contextlib.suppress(Exception):
        marked = text.to_dict() | {"quantization_config": {"quant_method": "fp8"}}
        outer = cls(**{key: marked})
        names = [name for name, value in marked.items() if value and name in dir(outer)]
        names = [n for n in names if _is_property(cls, n) or n == "quantization_config"]
        lifted = sorted(name for name in names if getattr(outer, name) == marked[name])
    if cls.sub_configs.get(key, cls).__name__ == "AutoConfig":
        return {"from_text": lifted}
    pending.append(type(text))
    return {"text_class": _name(type(text)), "from_text": lifted}


def _vision_class(cls: Any, pending: list[Any]) -> str | None:
    vision = getattr(cls(), "vision_config", None)
    found = cls.sub_configs.get("vision_config") or type(vision)
    if not hasattr(found, "attribute_map"):
        return None
    pending.append(found)
    return _name(found)


def _state_kind(config: Any) -> str | None:
    from sglang.srt.configs import hybrid_arch, linear_attn_model_registry

    model = SimpleNamespace(hf_config=config, is_draft_model=False)
    for kind, question in STATE_KINDS.items():
        with contextlib.suppress(Exception):
            if getattr(hybrid_arch, question)(model) is not None:
                return kind
    return "other" if linear_attn_model_registry.get_linear_attn_config(config) else None


def _describe(cls: Any, inherited: set[str], pending: list[Any]) -> Json:
    entry = {
        **_keys(cls, inherited),
        "aliases": dict(cls.attribute_map),
        **_text_part(cls, pending),
        "vision_class": _vision_class(cls, pending),
        "stretching_ropes": _stretching_ropes(cls),
        "state": _state_kind(cls()),
    }
    return {part: content for part, content in entry.items() if content}


def _name(cls: Any) -> str:
    return f"{cls.__module__.partition('.')[0]}.{cls.__name__}"


def _served_architectures() -> set[str]:
    import sglang

    sources = Path(sglang.__file__).parent.glob("srt/models/**/*.py")
    pattern = re.compile(r"^class (\w+)", re.MULTILINE)
    return {name for path in sources for name in pattern.findall(path.read_text())}


def _model_types(served: set[str]) -> dict[str, str]:
    """The model type of each architecture that both SGLang and transformers have."""
    from transformers.models.auto import modeling_auto as auto

    mappings = (
        auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES,
        auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
        auto.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING_NAMES,
    )
    types: dict[str, str] = {}
    for mapping in mappings:
        for model_type, name in mapping.items():
            is_better = name not in types or len(model_type) < len(types[name])
            if name in served and is_better:
                types[name] = model_type
    return dict(sorted(types.items()))


def _config_classes() -> Json:
    from sglang.srt.configs.model_config import get_hf_text_config
    from transformers import CONFIG_MAPPING, PretrainedConfig

    own = sys.modules[get_hf_text_config.__module__]._CONFIG_REGISTRY
    architectures = _model_types(_served_architectures())
    wanted = {name: CONFIG_MAPPING[name] for name in architectures.values()} | own
    inherited = {*dir(PretrainedConfig()), "rope_scaling", "rope_parameters"}
    classes: Json = {}
    pending, failed = list(wanted.values()), set()
    while pending:
        cls = pending.pop()
        if _name(cls) not in classes:
            try:
                classes[_name(cls)] = _describe(cls, inherited, pending)
            except Exception:  # a class that cannot be built without arguments
                failed.add(_name(cls))
    types = {name: _name(cls) for name, cls in sorted(wanted.items()) if _name(cls) not in failed}
    return {
        "classes": dict(sorted(classes.items())),
        "types": types,
        "architectures": architectures,
        "lists": {"own_types": sorted(own), "all_types": sorted({*CONFIG_MAPPING.keys(), *own})},
    }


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
    names = sorted({*quoted, *_served_architectures(), *module.multimodal_model_archs})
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


def main() -> None:
    out = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever SGLang prints stays out of the JSON
    machine.load_libraries()
    methods = _methods_by_device()
    machine.pretend("h100")
    tables = {
        "config_classes": _config_classes(),
        "architectures": _architectures(),
        "quantization": _quantization(methods),
    }
    json.dump(tables, out)
    out.close()
    os._exit(0)


if __name__ == "__main__":
    main()
