"""The model that calls no model, for looking at routes and plans."""

from collections.abc import Iterator

from studio.messages import Message
from studio.models.base import Answer, Chunk, Delta, ModelRequest
from studio.text import count, estimate_tokens

DRY_RUN = "dry-run"


def dry_run(request: ModelRequest) -> Iterator[Chunk]:
    tokens = sum(estimate_tokens(message.content) for message in request.messages)
    tools = ", ".join(tool.name for tool in request.tools) or "none"
    text = (
        f"Dry run: no model was called. {request.step} would send {count(len(request.messages), 'message')} "
        f"(about {count(tokens, 'token')}). Tools offered: {tools}."
    )
    yield Delta(text)
    yield Answer(Message(role="assistant", content=text), cost=0.0)
