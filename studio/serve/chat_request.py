"""Reads and checks a chat completion request, keeping only what a client may decide."""

import asyncio
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AliasPath, BaseModel, ConfigDict, Field, ValidationError
from starlette.requests import Request

from studio.events import Options
from studio.library.config import RUN_SCRIPT
from studio.library.library import Library
from studio.messages import Message
from studio.serve.api_errors import ApiError
from studio.serve.background import BACKGROUND, is_background
from studio.serve.preflight import served_agents
from studio.serve.settings import Settings
from studio.text import one_line, unknown

_MAX_MESSAGES = 5000
_MAX_JSON_VALUES = 100_000
_BODY_SECONDS = 30


class _Part(BaseModel):
    type: str
    text: str = ""


class _Message(BaseModel):
    role: str
    content: Annotated[list[_Part], Field(fail_fast=True)] | str | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content if part.type == "text")
        return self.content or ""


class _Tool(BaseModel):
    name: str = Field("", validation_alias=AliasPath("function", "name"))


class _StudioField(BaseModel):
    """The `studio` field, our addition to the request."""

    model_config = ConfigDict(extra="forbid")

    conversation: str | None = Field(None, pattern=r"^[\w-]{0,200}$")
    sender: str | None = None
    channel: str | None = None
    hint: str | None = None
    tools: Annotated[tuple[str, ...], Field(fail_fast=True)] | None = None
    context: dict[str, Any] = {}


class _Body(BaseModel):
    """Any other field, such as temperature, is ignored: the release decides those."""

    model: str | None = None
    messages: list[_Message] = Field(max_length=_MAX_MESSAGES, fail_fast=True)
    stream: bool | None = False
    include_usage: bool | None = Field(False, validation_alias=AliasPath("stream_options", "include_usage"))
    n: Literal[1] | None = 1
    user: str | None = None
    tools: Annotated[list[_Tool], Field(fail_fast=True)] | None = None
    studio: _StudioField = _StudioField()


@dataclass(frozen=True)
class ChatRequest:
    """A checked request: the user's message, the history before it, and the options of its turn."""

    message: str
    history: tuple[Message, ...]
    options: Options
    stream: bool
    wants_usage: bool
    conversation: str | None
    """The id of the stored conversation that the client names."""


async def read_body(request: Request, limit: int) -> bytes:
    too_large = ApiError(413, "request_too_large", f"The request is over {limit:,} bytes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for piece in request.stream():
                body += piece
                if len(body) > limit:
                    raise too_large
    except TimeoutError:
        raise ApiError(408, "request_timeout", f"The body took over {_BODY_SECONDS} s to arrive.") from None
    return bytes(body)


def parse_request(raw: bytes, library: Library, settings: Settings) -> ChatRequest:
    if _has_too_many_values(raw):
        raise _invalid(f"A request may hold at most {_MAX_JSON_VALUES:,} JSON values.")
    try:
        body = _Body.model_validate_json(raw.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as failure:
        error = failure.errors(include_url=False, include_input=False)[0]
        place = ".".join(str(part) for part in error["loc"] if "[" not in str(part)) or "body"
        raise _invalid(f"{one_line(place)}: {error['msg']}") from None
    *history, last = _conversation(body.messages, library.config.limits.message_chars)
    system = "" if history else "\n".join(item.text for item in body.messages if item.role == "system")
    looks_automatic = not body.studio.conversation and is_background(last.content, system)
    options = _options(body, library, settings, looks_automatic or (body.model or "").endswith(BACKGROUND))
    stream, wants_usage = bool(body.stream), body.include_usage or not body.stream
    return ChatRequest(last.content, tuple(history), options, stream, wants_usage, body.studio.conversation)


def _has_too_many_values(raw: bytes) -> bool:
    """Counts the commas and brackets outside strings, because parsing a million tiny values stalls the worker."""
    pieces = raw.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 4 * _MAX_JSON_VALUES)
    outside = b"".join(pieces[::2])
    return sum(map(outside.count, (b",", b"[", b"{"))) > _MAX_JSON_VALUES


def _conversation(sent: list[_Message], max_chars: int) -> list[Message]:
    """The user and assistant text. System and tool messages are dropped, because a model would obey them."""
    kept = [item for item in sent if item.role == "user" or (item.role == "assistant" and item.text.strip())]
    if not kept or (last := kept[-1]).role != "user":
        raise _invalid("The last message must be the user's.")
    if isinstance(last.content, list) and any(part.type != "text" for part in last.content):
        raise _invalid("Only text is supported.")
    if not last.text.strip():
        raise _invalid("The message is empty.")
    if any(len(message.text) > max_chars for message in kept):
        raise _invalid(f"A message may have at most {max_chars:,} characters.")
    return [Message(role=message.role, content=message.text) for message in kept if message.text.strip()]


def agent_named(model: str | None, library: Library, settings: Settings) -> str:
    agents, model = served_agents(library, settings), model and model.removesuffix(BACKGROUND)
    if model and model not in agents:
        raise ApiError(404, "model_not_found", unknown("model", one_line(model, 100), agents))
    return model or agents[0]


def _options(body: _Body, library: Library, settings: Settings, background: bool) -> Options:
    allow, chosen = settings.allow, body.studio
    made = [name for name in ("sender", "channel", "hint", "tools") if getattr(chosen, name) is not None]
    made += [f"context.{key}" for key in chosen.context if "context" not in allow]
    if name := next((name for name in made if name not in allow), None):
        raise ApiError(403, "not_allowed", f"This server does not let a client choose {one_line(name, 100)}.")
    # Many clients send `user` and `tools` unasked, so where they are not allowed they are only ignored.
    user = body.user if "sender" in allow else None
    offered = tuple(tool.name for tool in body.tools) if body.tools and "tools" in allow else None
    agent = agent_named(body.model, library, settings)
    tools = offered if chosen.tools is None else chosen.tools
    if RUN_SCRIPT in (permitted := library.config.agents[agent].tools):  # Nobody is there to be asked.
        tools = tuple(name for name in (permitted if tools is None else tools) if name != RUN_SCRIPT)
    return Options(
        agent=agent,
        channel=chosen.channel or settings.channel,
        sender=chosen.sender or user or settings.sender,
        context=settings.context | chosen.context,
        hint=chosen.hint,
        llm=settings.llm,
        tools=tools,
        skip_routing=background,
    )


def _invalid(message: str) -> ApiError:
    return ApiError(400, "invalid_request", message)
