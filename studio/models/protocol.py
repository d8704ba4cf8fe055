"""The model seam. Tests, replay and scenarios substitute here."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from studio.messages import Message, ToolSpec, Usage

Consent = Callable[[str, int | None], Awaitable[bool | None]]
"""Asked before a download starts, with the model's name and its size in bytes. False is a person's
refusal, which is remembered; None refuses for this turn only."""

ROUTER_STEP = "(router)"


@dataclass(frozen=True)
class ModelRequest:
    llm: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    temperature: float | None = None
    max_tokens: int | None = None
    output: dict[str, Any] | None = None
    step: str = ""
    """The step that asks, or ROUTER_STEP."""
    round: int = 0
    """How many answers this step has had already."""


@dataclass(frozen=True)
class Target:
    """One model of a fallback chain."""

    name: str
    skip: str | None = None
    """Why it is not worth trying, such as a missing key."""


@dataclass(frozen=True)
class Preparing:
    """A model is being downloaded, converted or loaded."""

    activity: str
    done: int | None = None
    total: int | None = None


@dataclass(frozen=True)
class Adjusted:
    """How the request had to change to suit this model."""

    dropped: tuple[str, ...] = ()
    """Parameters that the model rejects."""
    trimmed: int = 0
    """Old messages left out to fit its context."""


@dataclass(frozen=True)
class Delta:
    text: str
    thinking: bool = False


@dataclass(frozen=True)
class Answer:
    message: Message
    usage: Usage | None = None
    cost: float | None = None
    """Dollars. None is an unknown price, which is not the same as free."""
    truncated: bool = False
    """The model stopped at its token limit."""
    recorded: bool = False


Chunk = Preparing | Adjusted | Delta | Answer


@runtime_checkable
class SlowToStart(Protocol):
    async def ready(self, llm: str) -> None:
        """Return once a call to this chain would spend its time on the model alone."""


class Models(Protocol):
    def targets(self, request: ModelRequest) -> Sequence[Target]:
        """The models to try, in order."""

    def stream(self, request: ModelRequest, target: Target, consent: Consent) -> AsyncGenerator[Chunk, None]:
        """Make one attempt, within `model_timeout`. It ends with an Answer or raises ModelError."""
