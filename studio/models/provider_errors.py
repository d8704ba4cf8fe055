"""A provider's failure, in words that say what to do."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

from studio.errors import ModelError
from studio.models.providers import Endpoint
from studio.system.subprocess_rpc import RpcMessage
from studio.text import one_line

_WRAPPING = re.compile(
    r"^(litellm\.\w+: |\w+Error: |\w+Exception\w* ?[-:] |Error code: \d+ - )+|\. Handle with `litellm.*",
    re.DOTALL,
)
_QUOTED = re.compile(r'"message": ?("(?:[^"\\]|\\.)*")')
_TOO_LONG = re.compile(r"context (size|length|window)|prompt is too long", re.IGNORECASE)
_DROPPED = re.compile(r"Connection error|disconnected|Stream ended|payload is not completed", re.IGNORECASE)
_UNREACHABLE = {"ConnectError", "ClientConnectorError", "ClientConnectorDNSError", "ConnectionRefusedError"}


class ProviderError:
    def __init__(self, note: RpcMessage, redact: Callable[[str], str]) -> None:
        self.kinds: set[str] = set(note["kinds"])
        self.status: int = note["status"] if isinstance(note["status"], int) else 0
        self.said = one_line(redact(_providers_words(note["message"])), 300)  # Before a cut can halve a key.
        self.retry_after: float | None = None
        with suppress(TypeError, ValueError):
            self.retry_after = max(0.0, float(note["retry_after"]))

    @property
    def is_too_long(self) -> bool:
        return "ContextWindowExceededError" in self.kinds or bool(
            self.status == 400 and _TOO_LONG.search(self.said)
        )

    def blames(self, parameter: str) -> bool:
        return self.status in (400, 422) and parameter in self.said.lower()

    def error(self, endpoint: Endpoint, in_call: bool) -> ModelError:
        is_busy = self.status == 429 and not re.search("exceeded your current quota|billing", self.said)
        return ModelError(
            self._reason(endpoint) + ("; it was inside a tool call, so nothing ran" if in_call else ""),
            retryable=is_busy or self.status == 408 or self.status >= 500,
            retry_after=self.retry_after,
            rate_limited=is_busy,
        )

    def _reason(self, endpoint: Endpoint) -> str:
        if self.kinds & _UNREACHABLE or "Cannot connect to host" in self.said:
            place = urlsplit(endpoint.api_base or "").netloc.rpartition("@")[2]
            remedy = "check that it is running, and its api_base" if place else "check the network"
            return f"cannot connect to {place or endpoint.provider}; {remedy}"
        if self.is_too_long:
            return (
                f"the request does not fit the model's context; shorten the prompt or message ({self.said})"
            )
        if self.status in (401, 403):
            key = endpoint.key_name or f"api_key_env under [providers.{endpoint.provider}]"
            return f"refused ({self.status}); {'check' if endpoint.key else 'set'} {key}: {self.said}"
        if self.status == 404:
            return f"not found (404); check the model's name and the api_base: {self.said}"
        if self.status == 429:
            return f"rate limited (429): {self.said}"
        if self.status >= 500 and _DROPPED.search(self.said):
            return "the connection dropped before the answer ended"
        if "MidStreamFallbackError" in self.kinds:
            return f"the answer broke off: {self.said}"
        return f"error {self.status}: {self.said}" if self.status else self.said


def _providers_words(message: str) -> str:
    if quoted := _QUOTED.search(message):
        with suppress(ValueError):
            return str(json.loads(quoted[1].replace("\\'", "'")))
    return _WRAPPING.sub("", message.partition("Traceback (most recent")[0])
