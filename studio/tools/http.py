"""What the tools that call an address share: the operator's headers, and the HTTP client."""

import os
import ssl
from functools import cache
from typing import TYPE_CHECKING, Any

from studio.errors import ToolError
from studio.library.secrets import Secrets
from studio.library.server_tables import ToolServer
from studio.system.addresses import is_loopback

if TYPE_CHECKING:
    import httpx2


def required_variable(table: str, variable: str, secrets: Secrets) -> str:
    value = secrets.get(variable)
    if value is None:
        raise ToolError(f"[{table}] needs {variable}; set it in the environment or in .env")
    return value


def operator_headers(table: str, settings: ToolServer, secrets: Secrets) -> dict[str, str]:
    """The values of `headers_env` and `token_env`."""

    def value(variable: str) -> str:
        found = required_variable(table, variable, secrets)
        if not (found.isascii() and found.isprintable()):
            raise ToolError(f"[{table}] sends {variable} as a header, so its value must be one line of ASCII")
        return found

    headers = {header: value(variable) for header, variable in settings.headers_env.items()}
    if settings.token_env:
        headers["Authorization"] = f"Bearer {value(settings.token_env)}"
    return headers


def http_client(url: str, **options: Any) -> "httpx2.AsyncClient":
    """A client with no timeout, which reaches a loopback address directly. The first one is slow to make."""
    import httpx2

    # A client with a transport of its own ignores HTTP_PROXY.
    is_local = is_loopback(httpx2.URL(url).host, as_target=True)
    certificates = _certificates(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
    direct = httpx2.AsyncHTTPTransport(verify=certificates) if is_local else None
    return httpx2.AsyncClient(timeout=None, transport=direct, verify=certificates, **options)


@cache
def _certificates(*_settings: str | None) -> ssl.SSLContext:
    import httpx2

    return httpx2.create_ssl_context()
