"""What a conversation remembers besides its messages: values that tools set, open tasks and a waiting request."""

from collections.abc import Container, Iterator
from typing import Any, Self

from pydantic import Field

from studio.messages import Record, ToolCall

LAPSE_TURNS = 10
_ENOUGH_CHARS = 4000
"""A waiting message stops growing here, since every turn stores it. The history holds the rest."""


class StateValue(Record):
    """A context value that a tool's result set."""

    value: Any
    call: ToolCall | None = None
    """None if it was set in the debugger."""
    turn: int = 0


class OpenTask(Record):
    """A skill with `until` that was selected and has not finished."""

    skill: str
    until: str
    progress: int = 0
    """The last turn in which it was asked for, or one of its tools succeeded."""


class WaitingRequest(Record):
    """A message whose skills cannot run until the skill `obtain` gets a value for `key`."""

    skills: tuple[str, ...]
    message: str
    key: str
    obtain: str
    later: dict[str, str] = {}
    """The keys that it lacks after `key`, in order, each with the skill that gets it."""
    progress: int = 0

    def lacking(self, present: Container[str]) -> dict[str, str]:
        """The keys that still have no value, in order, each with the skill that gets it."""
        return {
            key: skill for key, skill in {self.key: self.obtain, **self.later}.items() if key not in present
        }

    def needing(self, lacking: dict[str, str]) -> Self:
        """The same request, now waiting for the first of these keys."""
        (key, obtain), *later = lacking.items()
        return self.changed(key=key, obtain=obtain, later=dict(later))

    def with_more(self, message: str) -> Self:
        """With a later message that adds to the request or corrects it."""
        if message in self.message or len(self.message) > _ENOUGH_CHARS:
            return self
        return self.changed(message=f"{self.message}\n\n{message}")


class ConversationState(Record):
    """The state at one moment. Each change replaces it whole."""

    sender: str | None = None
    values: dict[str, StateValue] = Field(default_factory=dict)
    tasks: tuple[OpenTask, ...] = ()
    """The most recent first."""
    waiting: WaitingRequest | None = None
    loaded: dict[str, str] = Field(default_factory=dict)
    """The skills that stay loaded in discover mode, each with its arguments."""

    def at_turn(self, number: int, sender: str | None) -> "ConversationState":
        """The state that a new turn starts with: none for another sender, and without what has lapsed."""
        if sender != self.sender:
            return ConversationState(sender=sender)
        if not (self.tasks or self.waiting):
            return self
        oldest = number - LAPSE_TURNS
        return self.changed(
            tasks=tuple(task for task in self.tasks if task.progress >= oldest),
            waiting=self.waiting if self.waiting and self.waiting.progress >= oldest else None,
        )

    def outline(self) -> Iterator[str]:
        """A line for each part, with no value or message in it."""
        yield from (f"{key} is set" for key in sorted(self.values))
        yield from (f"{task.skill} is open until {task.until}" for task in self.tasks)
        yield from (f"{name} is loaded" for name in sorted(self.loaded))
        if self.waiting:
            yield f"{' + '.join(self.waiting.skills)} waits for {self.waiting.key}"
