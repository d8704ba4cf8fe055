"""The difference between a request's planned messages and those that were sent, stored without repeating them."""

from collections.abc import Sequence

from studio.events import SentPart
from studio.messages import Message
from studio.models.openai_format import calls_as_text


def difference(planned: Sequence[Message], sent: Sequence[Message]) -> tuple[SentPart, ...] | None:
    """The parts from which `rebuild` gives `sent`, or None if it equals `planned`."""
    if tuple(planned) == tuple(sent):
        return None
    forms = {False: planned, True: list(calls_as_text(planned))}
    parts: list[SentPart] = []
    left, before = len(sent), len(planned)
    while left:  # From the end, since it is the oldest messages that are left out.
        ends = (
            end
            for end in range(before, 0, -1)
            if any(form[end - 1] == sent[left - 1] for form in forms.values())
        )
        if end := next(ends, 0):
            length, as_text = max((_overlap(form, end, sent, left), -key) for key, form in forms.items())
            parts.append(SentPart(planned=(end - length, end), calls_as_text=bool(as_text)))
            left, before = left - length, end - length
        else:
            parts.append(SentPart(message=sent[left := left - 1]))
    return tuple(reversed(parts))


def rebuild(planned: Sequence[Message], parts: Sequence[SentPart] | None) -> list[Message]:
    """The messages that an attempt sent."""
    messages: list[Message] = []
    for part in [SentPart(planned=(0, len(planned)))] if parts is None else parts:
        run = [part.message] if part.message else planned[slice(*part.planned or (0, 0))]
        messages += calls_as_text(run) if part.calls_as_text else run
    return messages


def _overlap(a: Sequence[Message], a_end: int, b: Sequence[Message], b_end: int) -> int:
    """How many messages are equal, going back from these ends."""
    most = min(a_end, b_end)
    return next((back for back in range(most) if a[a_end - back - 1] != b[b_end - back - 1]), most)
