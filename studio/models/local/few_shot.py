"""Putting a tool's result to a very small model so that it reports it.

Such a model follows one made-up exchange far better than an instruction, if the example has the shape of
the reply that is due, and it reads little but the last message. The wording was chosen on SmolLM2-360M.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from studio.messages import Message

_ORDERED = "[order_taxi returned: order number: A-57; pickup: in ten minutes]"
_CONFIRMED = "I have ordered a taxi. Your order number is A-57, and pickup is in ten minutes."
_TUESDAY = "The day after Monday is Tuesday."

_REQUEST = (f"I need a taxi\n\n{_ORDERED}", _CONFIRMED)
_QUESTION = ("What colour is the door?\n\n[look returned: door: red; roof: grey]", "The door is red.")
_BOTH = (
    f"I need a taxi, and what day comes after Monday?\n\n{_ORDERED}\n[Note: {_TUESDAY}]",
    f"{_CONFIRMED}\n\n{_TUESDAY}",
)
_FAILURE = (
    "Please order a taxi\n\n[order_taxi returned: Not run: the line is busy.]",
    "Sorry, I could not order a taxi, because the line is busy.",
)

_SHORT = 300
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_CLAUSE_END = re.compile(r"(?<=[.!?])\s+(?:Also,? )?|, and | and (?=wh|how)")
_WORD = re.compile(r"[\w-]{4,}")


def exchange(user: str, assistant: str) -> list[Message]:
    return [Message(role="user", content=user), Message(role="assistant", content=assistant)]


def with_results(prompt: str, message: str, since: Sequence[Message]) -> list[Message]:
    """An example, then the user's message with the results of the calls made `since` it."""
    names = {call.id: call.name for message in since for call in message.tool_calls}
    results = [message for message in since if message.role == "tool"]
    notes = [
        f"[{names.get(result.tool_call_id or '')} returned: {_readable(result.content)}]"
        for result in results
    ]
    clauses = _CLAUSE_END.split(message.strip())
    questions = [clause for clause in clauses if clause.endswith("?")]
    if any(result.content.startswith(("Not run:", "Error:")) for result in results):
        example = _FAILURE
    elif questions == clauses:
        example = _QUESTION
    elif len(message) < _SHORT and (fact := _nearest_sentence(prompt, " ".join(questions))):
        example, notes = _BOTH, [*notes, f"[Note: {fact}]"]
        message = ", and ".join(
            [*(clause.rstrip(".!") for clause in clauses if clause not in questions), *questions]
        )
    else:
        example = _REQUEST
    return [*exchange(*example), Message(role="user", content=f"{message}\n\n" + "\n".join(notes))]


class EchoFilter:
    """Drops from a streamed reply the example's sentences, which would claim a taxi that nobody ordered."""

    def __init__(self, real_input: str) -> None:
        is_about_them = re.search("taxi|monday", real_input, re.IGNORECASE)
        self._echoes = [] if is_about_them else _SENTENCE_END.split(f"{_CONFIRMED} {_TUESDAY} {_FAILURE[1]}")
        self._held, self._at_start, self._has_spoken = "", True, False

    def feed(self, piece: str) -> str:
        """What may be shown now. A sentence is held only while it could still be an echo."""
        self._held += piece
        sentence = self._held.strip()
        if self._at_start and any(echo.startswith(sentence) for echo in self._echoes):
            self._held = "" if sentence in self._echoes else self._held
            return ""
        self._at_start = self._held.rstrip(" ").endswith((".", "!", "?", "\n"))
        return self.flush()

    def flush(self) -> str:
        text, self._held = self._held if self._has_spoken else self._held.lstrip(), ""
        self._has_spoken |= bool(text)
        return text


def _nearest_sentence(prompt: str, question: str) -> str | None:
    """The prompt's sentence that shares most words with the question. One that names a tool is no fact."""
    words = set(_WORD.findall(question.casefold()))

    def shared(sentence: str) -> int:
        return sum(len(word) for word in words if word in sentence.casefold())

    best = max((item for item in _SENTENCE_END.split(prompt) if "_" not in item), key=shared, default="")
    return best if shared(best) > 4 else None


def _readable(result: str) -> str:
    """JSON as words, which a small model restates where it would copy the braces."""
    try:
        return "".join(_words(json.loads(result)))
    except (ValueError, RecursionError):
        return result


def _words(value: Any) -> Iterator[str]:
    if not isinstance(value, dict | list) or not value:
        yield value if isinstance(value, str) else json.dumps(value)
        return
    items = value.items() if isinstance(value, dict) else (("", child) for child in value)
    for index, (name, item) in enumerate(items):
        yield "\n" if isinstance(item, dict | list) else "; " if index else ""
        yield f"{name.replace('_', ' ')}: " if name else ""
        yield from _words(item)
