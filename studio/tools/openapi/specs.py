"""An API's operations as the model is offered them, and what a call needs from the operator."""

from studio.errors import InputError, ToolError
from studio.library.library import Library
from studio.library.secrets import Secrets
from studio.library.server_tables import OpenApi
from studio.messages import ToolSpec
from studio.tools.http import operator_headers


def operation_spec(library: Library, api: str, name: str) -> ToolSpec:
    """Only GET is taken to change nothing. Raises ToolError if the operation cannot be a tool."""
    try:
        operation = library.operation(api, name)
    except InputError as error:
        raise ToolError(f"[openapi.{api}]: {error}") from None
    has_effects = operation.method != "GET"
    return ToolSpec(
        name=name,
        description=operation.description,
        parameters=operation.schema,
        source="openapi",
        approval="ask" if has_effects else "auto",
        effects=has_effects,
    )


def api_headers(api: str, settings: OpenApi, secrets: Secrets) -> dict[str, str]:
    """The operator's headers. Raises ToolError if the API's address or one of its keys is missing."""
    if not settings.url:
        raise ToolError(f"[openapi.{api}] in studio.toml needs a url")
    return operator_headers(f"openapi.{api}", settings, secrets)
