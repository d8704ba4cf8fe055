"""The top line: who is talking to whom, on which version, at what cost. A click switches each."""

from textual.content import Content
from textual.widget import Widget

from studio import events as ev
from studio.errors import StudioError
from studio.text import count, one_line
from studio.tui.desk import Desk
from studio.tui.hints import key_of, link
from studio.tui.widgets import MUTED, spread, styled
from studio.wording import dollars


class StatusBar(Widget):
    ALLOW_SELECT = False

    def __init__(self, desk: Desk) -> None:
        super().__init__(id="status")
        self.desk = desk
        self.auto_links = False
        self._version = styled("draft")
        self._cost = ""

    def on_mount(self) -> None:
        desk = self.desk
        for signal in (desk.library_changed, desk.settings_changed, desk.session_changed):
            signal.subscribe(self, self._update)
        desk.event_arrived.subscribe(self, self._on_event, immediate=True)
        self._update()

    def _on_event(self, event: ev.Event) -> None:
        if isinstance(event, ev.TurnFinished):
            self._update()

    def _update(self, _: object = None) -> None:
        costs = [turn.cost for turn in self.desk.session.turns]
        known = sum(cost or 0 for cost in costs)
        self._cost = (
            dollars(known) if None not in costs else f"{dollars(known)} + unknown" if known else dollars(None)
        )
        self.run_worker(self._read_version, thread=True, exclusive=True)
        self.refresh()

    def _read_version(self) -> None:
        desk = self.desk
        try:
            released = desk.workspace.releases.current()
            statuses = desk.workspace.releases.statuses(desk.library).values() if released else ()
            changed = sum(status != "published" for status in statuses)
            if desk.published:
                behind = f", lacks {changed} changed ({key_of(desk, 'publish.reach')})" if changed else ""
                name = (f"published {desk.chat_library().version[:7]}", "bold $text-success")
                self._version = styled(name, (behind, "$text-warning"))
            else:
                stale = (", last good text", "$text-warning") if desk.runnable.stale else ""
                self._version = styled("draft", (f", {changed} changed" if changed else "", MUTED), stale)
        except (StudioError, OSError):
            self._version = styled(("release unreadable", "$text-error"))
        self.call_later(self.refresh)

    def render(self) -> Content:
        config, options, roomy = self.desk.runnable.config, self.desk.options, self.size.width >= 150
        name = options.agent or next(iter(config.agents))
        agent = config.agents.get(name)
        chips = {
            "agent": (name, None),
            "channel": (options.channel, "none"),
            "sender": (options.sender, "anyone"),
            "context": (", ".join(options.context), "provided" if config.context else "none"),
            "hint": (options.hint, None),
            "mode": (options.mode, agent and agent.mode),
            "model": (options.llm, agent and agent.llm),
        }
        crowded = self.size.width - self._version.cell_length < 66
        shown = [
            link(
                f"chat.{label}",
                (f"{label} ", MUTED),
                (one_line(chosen or default or "", 24), "bold" if chosen else ""),
            )
            for label, (chosen, default) in chips.items()
            if chosen or (default and (roomy or (label in ("mode", "model") and not crowded)))
        ]
        if fixtures := self.desk.session.fixtures:
            shown.insert(1, link("tools", (f"◆ {count(len(fixtures), 'fixture')}", "$text-accent")))
        right = styled(link("chat.version", self._version), f"   {self._cost} ")
        left = Content("   ").join(shown)
        brand = styled((" Skill Studio ", "bold $background on $primary"), "  ")
        fits = brand.cell_length + left.cell_length + right.cell_length < self.size.width
        left = styled(brand if fits else " ", left)
        room = max(self.size.width - right.cell_length - 2, 16)
        return spread(left.truncate(room, ellipsis=True), right, self.size.width)
