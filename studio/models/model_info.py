"""What is known of a model without calling it or importing litellm."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from studio.library.config import Config, Provider
from studio.system.storage import cache_folder, write_atomically

LOCAL_CONTEXT = 8192


@dataclass(frozen=True)
class ModelInfo:
    context: int | None = None
    """The tokens that a request may hold. None is unknown."""
    max_output: int | None = None
    rejects: tuple[str, ...] = ()
    """Parameters that are dropped from its requests."""


def model_info(name: str, config: Config) -> ModelInfo:
    """For one model, `provider/model` or `local`. `LiveModels.targets` gives the models of an alias."""
    provider, _, model = name.partition("/")
    if provider == "local" and provider not in config.providers:
        return ModelInfo(LOCAL_CONTEXT)
    declared = config.providers.get(provider, Provider())
    context, max_output, is_fixed = _table().get(f"{declared.type or provider}/{model}", (None, None, False))
    return ModelInfo(declared.context or context, max_output, ("temperature",) if is_fixed else ())


@cache
def _table() -> dict[str, Any]:
    """litellm's list of models takes long enough to parse that the part we use is kept."""
    spec = find_spec("litellm")
    assert spec and spec.origin
    source = Path(spec.origin).with_name("model_prices_and_context_window_backup.json")
    kept = cache_folder() / f"model-facts-{source.stat().st_size}.json"
    with suppress(OSError, ValueError):
        return dict(json.loads(kept.read_bytes()))
    table = {}
    for name, entry in json.loads(source.read_bytes()).items():
        if entry.get("mode") in ("chat", "responses"):
            prefix = f"{entry['litellm_provider']}/"
            facts = (
                entry.get("max_input_tokens"),
                entry.get("max_output_tokens"),
                _has_fixed_temperature(name, entry),
            )
            table[prefix + name.removeprefix(prefix)] = facts
    with suppress(OSError):
        write_atomically(kept, json.dumps(table))
    return table


def _has_fixed_temperature(name: str, entry: dict[str, Any]) -> bool:
    reasons = entry.get("supports_reasoning") and entry.get("default_reasoning_effort") != "none"
    is_openai = entry["litellm_provider"] in ("openai", "azure") and "chat" not in name
    return entry.get("supports_sampling_params") is False or bool(is_openai and reasons)
