"""The status bar: the next turn's options, the version and the cost. A click switches an option."""

from contextlib import suppress

from textual.content import Content
from textual.widget import Widget

from studio import events as ev
from studio.errors import StudioError
from studio.formatting import dollars
from studio.text import count, one_line
from studio.tui.key_hints import command_link, key_of
from studio.tui.state import AppState
from studio.tui.widgets import MUTED, muted, spread, styled


class StatusBar(Widget):
    """The next turn's options on the left, and the version and the session's cost on the right."""

    ALLOW_SELECT = False

    def __init__(self, state: AppState) -> None:
        super().__init__(id="status")
        self.state = state
        self.auto_links = False
        self._version = styled("draft")
        self._cost = self._context_keys = ""

    def on_mount(self) -> None:
        state = self.state
        for signal in (state.library_changed, state.settings_changed, state.session_changed):
            signal.subscribe(self, self._update)
        state.event_arrived.subscribe(self, self._on_event, immediate=True)
        state.answering.changed.subscribe(self, lambda _: self.refresh())
        self._update()

    def _on_event(self, event: ev.Event) -> None:
        if isinstance(event, ev.AttemptFinished | ev.TurnFinished | ev.StateChanged):
            self._update()

    def _update(self, _: object = None) -> None:
        costs = [turn.cost for turn in self.state.session.turns]
        known = sum(cost or 0 for cost in costs)
        self._cost = (
            dollars(known) if None not in costs else f"{dollars(known)} + unknown" if known else dollars(None)
        )
        self._context_keys = self._describe_context()
        self.run_worker(self._read_version, thread=True, exclusive=True)
        self.refresh()

    def _describe_context(self) -> str:
        """The keys that the next turn has a value for, those that it lacks, and those that a handler has yet to find."""
        state, library = self.state, self.state.runnable
        if state.published:
            with suppress(StudioError, OSError):  # The version's label reports it.
                library = state.chat_library()
        held, missing, unknown = [], [], []
        for entry in state.workspace.context_values(state.options, state.session, library):
            declared, is_unset = library.config.context.get(entry.key), entry.source in ("none", "sample")
            if is_unset and declared and declared.handler:
                unknown.append(f"{entry.key}?")
            elif entry.present and not is_unset:
                held.append(entry.key)
            else:
                missing.append(f"no {entry.key}")
        return ", ".join([*held, *unknown, *missing]) or "none"

    def _read_version(self) -> None:
        state, before = self.state, self._version
        try:
            released = state.workspace.releases.current()
            statuses = state.workspace.releases.statuses(state.library).values() if released else ()
            changed = sum(status != "published" for status in statuses)
            if state.published:
                behind = f", lacks {changed} changed ({key_of(state, 'publish.reach')})" if changed else ""
                name = (f"published {state.chat_library().version[:7]}", "bold $text-success")
                self._version = styled(name, (behind, "$text-warning"))
            else:
                stale = (", last good text", "$text-warning") if state.runnable.stale else ""
                self._version = styled("draft", (f", {changed} changed" if changed else "", MUTED), stale)
        except (StudioError, OSError):
            self._version = styled(("release unreadable", "$text-error"))
        if not self._version.is_same(before):
            self.call_later(self.refresh)

    def render(self) -> Content:
        config, options, roomy = self.state.runnable.config, self.state.options, self.size.width >= 150
        name = options.agent or next(iter(config.agents))
        agent = config.agents.get(name)
        remembered = self.state.session.next_state(options.sender)
        is_personal = (
            options.context or options.sender or remembered.values
        ) and self._context_keys != "none"

        def answering(llm: str) -> str:
            return self.state.answering.model_for(llm).rpartition("/")[2]

        chips = {
            "agent": (name, None),
            "channel": (options.channel, "none"),
            "sender": (options.sender, "anyone"),
            "context": (self._context_keys if is_personal else None, self._context_keys),
            "hint": (options.hint, None),
            "mode": (options.mode, agent and agent.mode),
            "model": (options.llm and answering(options.llm), agent and answering(agent.llm)),
        }
        taken = sum(len(label) + len(chosen[:24]) + 4 for label, (chosen, _) in chips.items() if chosen)
        crowded = self.size.width - self._version.cell_length - taken < 40
        shown = []
        for label, (chosen, default) in chips.items():
            if chosen or (default and (roomy or (label in ("mode", "model") and not crowded))):
                value = one_line(chosen or default or "", 36 if label == "context" else 24)
                shown.append(
                    command_link(f"chat.{label}", muted(f"{label} "), (value, "bold" if chosen else ""))
                )
        if agent and self.state.answering.needs_download(options.llm or agent.llm) and not crowded:
            shown[-1] += command_link("chat.get-model", (" not downloaded", "$text-warning"))
        if fixtures := self.state.session.fixtures:
            shown.insert(1, command_link("tools", (f"◆ {count(len(fixtures), 'fixture')}", "$text-accent")))
        right = styled(command_link("chat.version", self._version), f"   {self._cost} ")
        left = Content("   ").join(shown)
        brand = styled((" Skill Studio ", "bold $background on $primary"), "  ")
        fits = brand.cell_length + left.cell_length + right.cell_length < self.size.width
        left = styled(brand if fits else " ", left)
        room = max(self.size.width - right.cell_length - 2, 16)
        return spread(left.truncate(room, ellipsis=True), right, self.size.width)
