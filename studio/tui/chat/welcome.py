"""What an empty chat shows: messages to try."""

from collections.abc import Callable
from functools import partial

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widgets import Static

from studio.text import one_line
from studio.tui.key_hints import key_of
from studio.tui.state import AppState
from studio.tui.widgets import MUTED, Row, Rows, hanging, muted, styled

_SUGGESTED = 5


class Welcome(Vertical):
    """A greeting and suggested messages, shown until the first turn."""

    DEFAULT_CSS = """
    Welcome { height: 1fr; padding: 0 2; align-vertical: middle; overflow-y: auto; }
    Welcome > #suggestions { height: auto; margin: 1 0; }
    """

    def __init__(self, state: AppState, send: Callable[[str], None]) -> None:
        super().__init__()
        self.state, self.send = state, send
        self.suggestions: list[str] = []
        self.greeting, self.list, self.advice = Static(), Rows(id="suggestions"), Static()

    def compose(self) -> ComposeResult:
        yield from (self.greeting, self.list, self.advice)

    def on_mount(self) -> None:
        for signal in (self.state.library_changed, self.state.settings_changed):
            signal.subscribe(self, self._suggest)
        self._suggest()

    def _suggest(self, _: object = None) -> None:
        library = self.state.runnable
        name = self.state.options.agent or next(iter(library.config.agents))
        agent = library.config.agents.get(name)
        examples = [
            skill.spec.examples[0]
            for skill in library.skills.values()
            if skill.spec.examples and agent and skill.spec.is_for(agent.audience)
        ]
        suggestions = list((agent and agent.suggestions) or examples)[:_SUGGESTED]
        empty = f"There are no skills yet. {key_of(self.state, 'edit.new')} makes one."
        purpose = "See which skill answers, and why." if library.entries else empty
        if len(library.layout.agent_skills) > 1:
            purpose += f"\n{key_of(self.state, 'routing.overlap')} shows which skills compete."
        greeting = styled((f"Talk to {name}", "bold"), (f"\n{purpose}", MUTED))
        if suggestions == self.suggestions and self.greeting.content == greeting:
            return
        self.suggestions = suggestions
        self.greeting.update(greeting)
        advice = "Press ↓ for one of these, or type your own." if suggestions else "Type a message below."
        self.advice.update(muted(advice))
        self.on_resize()

    def on_resize(self) -> None:
        width, chevron = self.size.width or self.app.size.width, ("❯ ", "$text-primary")
        self.list.show(
            Row(hanging(chevron, one_line(text))(width), partial(self.send, text))
            for text in self.suggestions
        )
