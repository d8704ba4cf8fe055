"""Picks the reply out of a turn's events, so that a client never sees an internal output."""

from io import StringIO

from studio import events as ev


class StreamAborted(Exception):
    """The turn gave no reply, or the text already sent is not the start of its reply."""


class ReplyFilter:
    """Text is released when its step has finished and is certain to be the reply.

    With `early` it is released as the model writes it, and an attempt that then fails aborts the stream."""

    def __init__(self, early: bool) -> None:
        self.early = early
        self.truncated = False
        self.released = StringIO(newline="")
        self._repliers: list[str] = []
        """The steps with reply = true that may run."""
        self._source: str | None = None
        """The one step that, if it finishes, gives the whole reply."""
        self._held_space = ""
        """White space that counts only if more text follows."""
        self._attempt_sent_text = False

    def take(self, event: ev.Event) -> str:
        """The text that this event releases."""
        self.released.write(text := self._released_by(event))
        return text

    def _released_by(self, event: ev.Event) -> str:
        match event:
            case ev.ChainPlanned():
                self._repliers = [node.step for node in event.nodes if node.reply]
                self._source = None if self._repliers[1:] else next(iter(self._repliers), event.nodes[0].step)
            case ev.TurnFinished():
                # When a replying step fails, the turn's reply falls back to an output that was meant to be internal.
                is_meant = not self._repliers or set(self._repliers) & set(event.replied_by)
                if event.status != "ok" and not (event.replied_by and is_meant):
                    raise StreamAborted
                return self._rest_of(event.reply)
            case ev.StepStarted(step=self._source) if event.plan.output is not None:
                self.early = False  # It may be repaired, and is rewritten as plain JSON.
            case ev.TextDelta(step=self._source, thinking=False) if self.early:
                return self._trimmed(event.text)
            case ev.AttemptFinished(step=self._source):
                if self._attempt_sent_text and event.status != "ok":
                    raise StreamAborted
                self.truncated = event.status == "ok" and event.truncated
                self._attempt_sent_text = False
            case ev.StepFinished(step=self._source, status="ok"):
                return self._rest_of(event.output)
        return ""

    def _trimmed(self, text: str) -> str:
        """A step's output is its answers, each stripped, with a blank line between them."""
        if not self._attempt_sent_text:
            text, self._held_space = text.lstrip(), "\n\n" if self.released.tell() else ""
        if not (words := text.rstrip()):
            self._held_space += text
            return ""
        space, self._held_space, self._attempt_sent_text = self._held_space, text[len(words) :], True
        return space + words

    def _rest_of(self, reply: str) -> str:
        if not reply.startswith(released := self.released.getvalue()):
            raise StreamAborted
        return reply.removeprefix(released)
