from dataclasses import replace

from studio.models.completion import Completion
from studio.models.spelling import calls_as_text


def constrained(endpoint, request, timeout, redact):
    request = replace(request, tools=(), messages=tuple(calls_as_text(request.messages)))
    return Completion(endpoint, request, timeout, redact).stream()
