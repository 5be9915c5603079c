"""Print what each model class of one installed SGLang release offers speculation, as JSON.

`classes` maps a class name to the names of its ABILITIES. A class is left out, and so unknown,
if it does not import here or takes its members from another object.
"""

from __future__ import annotations

import ast
import importlib
import inspect
import pkgutil
import sys
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from . import machine
from .model_tables import _bare_model
from .output import print_json_and_exit


def _entry_classes() -> Iterator[type]:
    from sglang.srt import models

    for found in pkgutil.iter_modules(models.__path__, "sglang.srt.models."):
        try:
            entry = getattr(importlib.import_module(found.name), "EntryClass", [])
        except (Exception, machine.Unavailable) as error:
            print(f"Left out {found.name}: {error!r}", file=sys.stderr)
        else:
            yield from entry if isinstance(entry, list) else [entry]


def _own_bases(model: type) -> list[type]:
    return [base for base in model.__mro__ if base.__module__.startswith("sglang.")]


@cache
def _definitions(module: str) -> dict[str, ast.ClassDef]:
    tree = ast.parse(inspect.getsource(sys.modules[module]))
    return {node.name: node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)}


@cache
def _assignments(model: type) -> list[tuple[str, str]]:
    """The source of each target and value that the class or one of its bases assigns."""
    bodies = (_definitions(base.__module__).get(base.__name__) for base in _own_bases(model))
    return [
        (ast.unparse(target), ast.unparse(node.value))
        for body in filter(None, bodies)
        for node in ast.walk(body)
        if isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value is not None
        for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
    ]


def _has(model: type, *members: str) -> bool:
    """Whether an instance has any of the members."""
    assigned = {target for target, _ in _assignments(model)}
    return any(hasattr(model, name) or f"self.{name}" in assigned for name in members)


def _forwards(model: type) -> bool:
    hooks = {"__getattr__", "__getattribute__", "__new__"}
    return any(hooks & vars(base).keys() for base in _own_bases(model))


def _takes_layer_index(model: type) -> bool:
    parameters = inspect.signature(model.__init__).parameters.values()  # type: ignore[misc]
    return any(p.name == "draft_model_idx" or p.kind is p.VAR_KEYWORD for p in parameters)


def _has_dflash_attention(model: Any) -> bool:
    from sglang.srt.models import dflash

    attention = getattr(getattr(model, "decoder_layer_cls", None), "attention_cls", None)
    return isinstance(attention, type) and issubclass(attention, dflash.DFlashAttention)


def _builds_selector(model: type) -> bool:
    return any(t == "self.candidate_selector" and v != "None" for t, v in _assignments(model))


def _is_rewritten_as_draft(model: type) -> bool:
    """A plain renaming works on a bare config; a rewrite needs the model's own config class."""
    from sglang.srt.configs import model_config

    try:
        _bare_model(model_config, model.__name__, True)._config_draft_model()
    except Exception:
        return True
    return False


ABILITIES: dict[str, Callable[[type], bool]] = {
    # As a target
    "embedding": lambda model: _has(model, "get_embed_and_head", "get_embed_and_head_for_draft"),
    "eagle3_states": lambda model: _has(model, "set_eagle3_layers_to_capture"),
    "dflash_states": lambda model: _has(model, "set_dflash_layers_to_capture"),
    "dspark_states": lambda model: _has(model, "set_dspark_layers_to_capture"),
    "own_window": lambda model: _has(model, "get_attention_sliding_window_size"),
    # As a draft
    "eagle": lambda model: _has(model, "set_embed_and_head"),
    "eagle3": lambda model: _has(model, "hot_token_id"),
    "layer_index": _takes_layer_index,
    "dflash": lambda model: _has(model, "candidate_selector"),
    "dflash_attention": _has_dflash_attention,
    "selector": _builds_selector,
    "rewritten": _is_rewritten_as_draft,
}


def model_classes() -> dict[str, Any]:
    models = {model.__name__: model for model in _entry_classes() if not _forwards(model)}
    return {
        "classes": {
            name: " ".join(key for key, holds in ABILITIES.items() if holds(models[name]))
            for name in sorted(models)
        }
    }


def _answer() -> dict[str, Any]:
    machine.load_libraries()
    machine.pretend("h100")
    return {"model_classes": model_classes()}


if __name__ == "__main__":
    print_json_and_exit(_answer)
