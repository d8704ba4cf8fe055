"""Calls that are stored and not run, until a later turn brings the user's or the staff's decision."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from studio import events as ev
from studio.conversation import Conversation
from studio.conversation_state import ConversationState, HeldCall, PausedChain
from studio.errors import InputError
from studio.library.json_data.values import as_text
from studio.library.skill import digest
from studio.messages import ToolCall, ToolSpec
from studio.planning.compose import CONFIRM_CALL
from studio.planning.plan import PromptPart
from studio.runtime.plain_answers import plain_answer, refuses, restates
from studio.text import unknown

CONFIRM_STEP = "(confirm)"
"""Step one of a turn in which the model reads the user's answer, and a paused chain may then go on."""
MAX_HELD = 20
"""The most calls that may wait in one conversation."""

CONFIRMER = ToolSpec(
    name=CONFIRM_CALL,
    description="Run what the user was just asked to confirm. Call it only if their answer agrees to all of it, "
    "unchanged. If they refuse, change something or ask a question, do not call it.",
    source="built-in",
)
CONFIRM_PART = PromptPart(
    id="confirmation",
    kind="context",
    text=f"What the user was just asked to confirm has not been done. If their answer agrees, call {CONFIRM_CALL}.",
)
WAITS = {
    "user": "Not run yet: the user is being asked to confirm it.",
    "staff": "Not run yet: it waits for approval by staff, who will answer later. Tell the user so.",
}
"""What the model is told of a held call."""
WAITS_FOR_STAFF = "This needs approval from our staff. You will get an answer here."
"""The reply if the step that waits cannot give one itself."""
DONE, NOT_DONE = "That has been done.", "That was not done."
"""The reply after a decision, if no step that follows gives one."""


@dataclass
class Decision:
    """What this turn says of calls that earlier turns left waiting."""

    calls: tuple[HeldCall, ...]
    verdict: Literal["yes", "no", "unclear"]
    """If it is unclear, the model is offered `confirm_call`."""
    untaken: list[HeldCall] = field(init=False)
    """Those that no step has made yet."""

    def __post_init__(self) -> None:
        self.untaken = list(self.calls)

    @property
    def chain(self) -> PausedChain:
        return self.calls[0].chain

    @property
    def is_clear(self) -> bool:
        return self.verdict != "unclear"

    def ends(self, step: str) -> bool:
        """Whether the step was only there to read the answer, and the paused chain now goes on in its place."""
        return step == CONFIRM_STEP and self.verdict == "yes"

    def is_for(self, step: str) -> bool:
        """Whether the step has calls to make. Those of a chain with one step go to any step one."""
        return self.is_clear and any(self._is_of(held, step) for held in self.untaken)

    def take(self, step: str) -> list[HeldCall]:
        taken = [held for held in self.untaken if self._is_of(held, step)] if self.is_for(step) else []
        self.untaken = [held for held in self.untaken if held not in taken]
        return taken

    def _is_of(self, held: HeldCall, step: str) -> bool:
        return held.step == step or not held.chain.has_later_steps

    @property
    def refusal(self) -> str | None:
        if self.verdict == "yes":
            return None
        return "staff refused it." if self.calls[0].waits_for == "staff" else "the user did not confirm it."


def decision_in(message: str, options: ev.Options, conversation: Conversation) -> Decision | None:
    """Read before the turn starts. Raises InputError if staff act on something that does not wait."""
    state = conversation.next_state(options.sender)
    if options.staff:
        return _staff_decision(options.staff, state)
    asked = tuple(held for held in state.held if held.waits_for == "user")
    if not asked or not _answers_the_question(conversation, asked):
        return None
    answer = plain_answer(message) if options.confirm is None else options.confirm
    if answer is None and len(asked) == 1:
        values = _as_words(list(asked[0].call.parsed_arguments.values()))
        answer = restates(message, asked[0].question, values) or None
    if answer is None:
        return None if refuses(message) else Decision(asked, "unclear")
    return Decision(asked, "yes" if answer else "no")


def _as_words(value: Any) -> str:
    """Each text and number in the value. The keys of a table count too, since they may be the user's choices."""
    if isinstance(value, dict | list | tuple):
        parts = value.items() if isinstance(value, dict) else value
        return " ".join(map(_as_words, parts))
    return as_text(value)


def _answers_the_question(conversation: Conversation, asked: Iterable[HeldCall]) -> bool:
    """Whether the last reply put the question to the user, and this is their next message."""
    last = conversation.turns[-1]
    is_next = not any(message.role == "user" for message in conversation.unanswered)
    return is_next and last.status == "ok" and all(held.question in last.reply for held in asked)


def _staff_decision(action: ev.StaffAction, state: ConversationState) -> Decision | None:
    if action.kind == "hand-back" and not state.handed_off:
        raise InputError("this conversation has not been handed off")
    if action.kind == "reply" and not action.text.strip():
        raise InputError("the reply is empty")
    if action.kind in ("reply", "hand-back"):
        return None
    waiting = {held.id: held for held in state.held if held.waits_for == "staff"}
    chosen = [held for id, held in waiting.items() if action.id in (id, None)][:1]
    if not chosen:
        raise InputError(unknown("waiting call", action.id or "", waiting, "it was decided, or has lapsed"))
    return Decision(tuple(chosen), "yes" if action.kind == "approve" else "no")


def still_held(state: ConversationState, decision: Decision | None) -> ConversationState:
    """The state that a turn starts with. A question to the user is open for one turn, whatever becomes of that."""
    decided = decision.calls if decision else ()
    held = tuple(call for call in state.held if call.waits_for == "staff" and call not in decided)
    return state if held == state.held else state.changed(held=held)


def held_id(call: ToolCall, place: str | None) -> str:
    """Equal calls that a regenerated turn makes in the same `place` get one id, and so run at most once."""
    if place is None:
        return os.urandom(6).hex()
    return digest(place, *call.identity)
