"""Which of a turn's text a client may see, and when."""

from studio import events as ev
from studio.library.library import Library


class StreamAborted(Exception):
    """There is no reply, or what has been sent is no longer the start of it."""


class ReplyFilter:
    """Text is released when its step has finished and is certain to be the reply.

    With `early` it is released as the model writes it, and an attempt that then fails spoils the reply."""

    def __init__(self, library: Library, early: bool) -> None:
        self.library, self.early = library, early
        self.truncated = False
        self._sent: list[str] = []
        self._routed: tuple[str, ...] = ()
        self._repliers: list[str] = []
        """The steps with reply = true that may run."""
        self._source: str | None = None
        """The one step that, if it finishes, gives the whole reply."""
        self._gap = ""
        """White space that counts only if more text follows."""
        self._has_spoken = False
        """Whether any of the current attempt's text has been sent."""

    def take(self, event: ev.Event) -> str:
        """The text that this event releases."""
        text = self._released_by(event)
        self._sent += [text] if text else []
        return text

    def _released_by(self, event: ev.Event) -> str:
        match event:
            case ev.Routed():
                self._routed = event.route.skills
            case ev.ChainPlanned():
                self._plan(*(node.step for node in event.nodes))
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
                if self._has_spoken and event.status != "ok":
                    raise StreamAborted
                self.truncated = event.status == "ok" and "max_tokens" in (event.reason or "")
                self._has_spoken = False
            case ev.StepFinished(step=self._source, status="ok"):
                return self._rest_of(event.output)
        return ""

    def _plan(self, first: str, *later: str) -> None:
        skills = self.library.named
        self._repliers = [step for step in later if skills[step].spec.reply]
        self._repliers += [first] if any(skills[name].spec.reply for name in self._routed) else []
        self._source = None if len(self._repliers) > 1 else next(iter(self._repliers), first)

    def _trimmed(self, text: str) -> str:
        """A step's output is its answers, each stripped, with a blank line between them."""
        if not self._has_spoken:
            text, self._gap = text.lstrip(), "\n\n" if self._sent else ""
        if not (words := text.rstrip()):
            self._gap += text
            return ""
        gap, self._gap, self._has_spoken = self._gap, text[len(words) :], True
        return gap + words

    def _rest_of(self, reply: str) -> str:
        if not reply.startswith(sent := "".join(self._sent)):
            raise StreamAborted
        return reply[len(sent) :]
