"""The context that Ollama gives a model. Its OpenAI endpoint cannot set it, and cuts a longer prompt silently."""

from contextlib import suppress

from studio.models.direct import connections
from studio.models.direct.dialects import headers_of, url_of
from studio.models.provider_errors import ProviderError
from studio.models.providers import Endpoint


async def running_context(endpoint: Endpoint) -> int | None:
    """None if the server does not say. It says only of a loaded model, so this may load it."""
    root = url_of(endpoint).partition("/v1/chat/completions")[0]
    names, headers = (endpoint.model, f"{endpoint.model}:latest"), headers_of(endpoint)
    with suppress(ProviderError, ValueError, LookupError, TypeError):
        for may_load in (True, False):
            async with connections.request(
                "GET", f"{root}/api/ps", endpoint.variables, headers=headers
            ) as listing:
                if listing.content_type != "application/json":
                    break
                for model in (await listing.json())["models"]:
                    if model["name"] in names:
                        return int(model["context_length"])
            if may_load:
                load = {"model": endpoint.model}
                async with connections.request(
                    "POST", f"{root}/api/generate", endpoint.variables, json=load, headers=headers
                ) as loaded:
                    await loaded.read()
    return None
