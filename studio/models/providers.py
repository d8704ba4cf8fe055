"""From a model's name to where it is served and with which key."""

import re
from dataclasses import dataclass, field

from studio.errors import ModelError
from studio.library.config import Config, Provider
from studio.library.secrets import Secrets
from studio.text import unknown

TIERS = {
    "cheap": ("openai/gpt-5.4-mini", "anthropic/claude-haiku-4-5", "gemini/gemini-flash-lite-latest"),
    "best": ("anthropic/claude-sonnet-5-5", "openai/gpt-5.4", "gemini/gemini-pro-latest"),
}
FURTHER_TIERS = {
    "cheap": (
        *("groq/openai/gpt-oss-20b", "mistral/mistral-small-latest", "deepseek/deepseek-flash"),
        *("xai/grok-4.3", "openrouter/deepseek/deepseek-v4-flash"),
    ),
    "best": (
        *("mistral/mistral-large-latest", "xai/grok-4.7", "deepseek/deepseek-v4-pro"),
        *("groq/openai/gpt-oss-120b", "openrouter/openai/gpt-6.2-sol"),
    ),
}
"""Members only when their key is set, so that a trace is not a list of every provider there is."""
HOSTED = (
    *("openai", "anthropic", "gemini", "azure", "cerebras", "cohere", "deepinfra", "deepseek"),
    *("fireworks_ai", "groq", "mistral", "openrouter", "perplexity", "together_ai", "xai"),
)
"""Usable with only a key. litellm's other providers must be declared: some log in or load code when named."""

_OLLAMA = "http://127.0.0.1:11434"
_OTHER_KEYS = {
    "gemini": "GOOGLE_API_KEY",
    "together_ai": "TOGETHERAI_API_KEY",
    "fireworks_ai": "FIREWORKS_API_KEY",
}
_MODEL = re.compile(r"[\w@~][\w.:@+=/~-]*", re.ASCII)


@dataclass(frozen=True)
class Endpoint:
    provider: str
    """Its name in the workspace."""
    type: str
    model: str
    api_base: str | None = None
    key: str | None = field(default=None, repr=False)
    key_name: str | None = None
    context: int | None = None
    any_schema: bool = False
    """Whether its answer can be held to any JSON Schema."""


def endpoint_of(name: str, config: Config, keys: Secrets) -> Endpoint:
    """Raises ModelError if the model is not worth trying."""
    provider, _, model = name.partition("/")
    if provider not in (known := [*config.providers, *HOSTED, "ollama"]):
        raise ModelError(
            unknown("provider", provider, known, f"declare [providers.{provider}] in studio.toml")
        )
    if not _MODEL.fullmatch(model) or ".." in model or "//" in model:  # Some providers put it in the address.
        raise ModelError(f"'{model}' is not a model's name; write {provider}/<model>")
    declared = config.providers.get(provider, Provider())
    kind = declared.type or provider
    key_name = declared.api_key_env or (_own_key(provider, keys) if kind == provider else None)
    key = keys.get(key_name) if key_name else None
    base = declared.api_base or (_own_base(provider, keys) if kind == provider else None)
    if not key and (declared.api_key_env or (kind in HOSTED and not declared.api_base)):
        raise ModelError(f"no key: set {key_name or f'api_key_env under [providers.{provider}]'}")
    if key and not (key.isascii() and key.isprintable()):
        raise ModelError(f"{key_name} holds a character that no key has; paste it again")
    # Ollama's OpenAI endpoint streams tool calls, and is asked nothing else.
    if kind in ("ollama", "ollama_chat"):
        kind, base = "openai", (base or _OLLAMA).rstrip("/").removesuffix("/v1") + "/v1"
    elif kind == "anthropic" and base:  # litellm adds /v1/messages, even to an address that ends in /v1.
        base = base.rstrip("/").removesuffix("/v1")
    return Endpoint(provider, kind, model, base, key, key_name, declared.context)


def _own_key(provider: str, keys: Secrets) -> str:
    other = _OTHER_KEYS.get(provider)
    usual = f"{provider.upper()}_API_KEY"
    return other if other and keys.get(other) and not keys.get(usual) else usual


def _own_base(provider: str, keys: Secrets) -> str | None:
    return keys.get(f"{provider.upper()}_BASE_URL") or keys.get(f"{provider.upper()}_API_BASE")
