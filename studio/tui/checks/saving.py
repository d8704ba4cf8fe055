"""Save as scenario: what would go into git is shown, and can be redacted, before it is written."""

import asyncio

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.events import Key
from textual.widgets import Input, Static, TextArea

from studio.checks.scenarios.saving import Draft, Saver
from studio.errors import StudioError, describe
from studio.text import one_line, printable
from studio.tui.checks.field import Field
from studio.tui.desk import Desk
from studio.tui.dialogs import Dialog, wait_for
from studio.tui.widgets import MUTED, mark, styled

_TYPING_PAUSE = 0.15


class SaveDialog(Dialog[str]):
    DEFAULT_CSS = """
    SaveDialog #findings { height: auto; max-height: 6; margin: 1 0; }
    SaveDialog TextArea, SaveDialog TextArea:focus { height: 1fr; background: $background; }
    """
    BINDINGS = [
        Binding("ctrl+s", "save", "Save", id="scenario.write"),
        Binding("ctrl+r", "redact", "Redact the selection", id="scenario.redact"),
        Binding("up", "app.focus_previous", show=False),
        Binding("down", "app.focus_next", show=False),
    ]

    def __init__(self, saver: Saver, suggested: list[str]) -> None:
        super().__init__(
            "Save as scenario", "enter save · tab next · ctrl+r redact selection · esc cancel", large=True
        )
        self.saver, self.suggested = saver, suggested
        self._shown: tuple[tuple[str, str], Draft] | None = None

    def compose_body(self) -> ComposeResult:
        yield Field("name", self.saver.suggested_name())
        yield Field("family", self.saver.suggested_family())
        yield Field("redact", ", ".join(self.suggested), "names and other private text, with commas between")
        yield Static(id="findings")
        preview = TextArea(read_only=True, compact=True, highlight_cursor_line=False)
        preview.cursor_blink = False
        yield preview

    def _value(self, name: str) -> str:
        return self.query_one(f"#{name}", Input).value.strip()

    def _wanted(self) -> tuple[str, str]:
        return self._value("family"), self._value("redact")

    @on(Input.Changed)
    @work(exclusive=True)
    async def _redraft(self) -> None:
        if self._shown is None or self._shown[0] != self._wanted():
            await asyncio.sleep(_TYPING_PAUSE if self._shown else 0)
            family, terms = wanted = self._wanted()
            try:
                draft = await self.saver.draft(family, terms.split(","))
            except (StudioError, OSError) as error:
                return self._say(styled(mark("failed"), f" {describe(error)}"))
            self._shown = wanted, draft
            area, text = (
                self.query_one(TextArea),
                f"# The scenario\n{draft.scenario}\n# Its recording\n{draft.recording}",
            )
            scrolled, area.text = area.scroll_y, printable(text)
            area.scroll_y = scrolled
        return self._say(*_findings(self._shown[1], self._value("name")))

    def _say(self, *lines: Content) -> None:
        self.query_one("#findings", Static).update(Content("\n").join(lines))

    def action_redact(self) -> None:
        if not (selected := " ".join(self.query_one(TextArea).selected_text.split())):
            self._say(
                styled(
                    mark("warning"), " Select text below with the mouse or shift+arrows, then press ctrl+r."
                )
            )
            return
        self.query_one("#redact", Input).value = ", ".join(filter(None, (self._value("redact"), selected)))

    @on(Input.Submitted)
    @work(exclusive=True, group="saving")
    async def action_save(self) -> None:
        family, terms = wanted = self._wanted()
        try:
            # Enter may come hard on a keystroke, and what was typed to be redacted must be.
            is_current = self._shown and self._shown[0] == wanted
            draft = (
                self._shown[1]
                if self._shown and is_current
                else await self.saver.draft(family, terms.split(","))
            )
            self.dismiss(await asyncio.to_thread(self.saver.write, self._value("name"), draft))
        except (StudioError, OSError) as error:
            self._say(styled(mark("failed"), f" {describe(error)}"))

    def on_key(self, key: Key) -> None:
        if key.key == "enter" and self.query_one(TextArea).has_focus:
            self.action_save()


def _findings(draft: Draft, name: str) -> list[Content]:
    outcome = draft.outcome
    if outcome.status == "passed":
        lines = [
            styled(
                mark("ok"),
                " Passes offline. ",
                (f"All of this goes into git, as skills/checks/{name}.toml", MUTED),
            )
        ]
    else:
        reason = one_line(outcome.failures[0].message if outcome.failures else outcome.error or "", 120)
        lines = [
            styled(
                mark("warning"), f" It will not pass until it is recorded again: {outcome.headline}: {reason}"
            )
        ]
    lines += [styled(mark("warning"), f" {warning}") for warning in draft.warnings]
    if draft.stand_ins:
        lines.append(
            styled(("  " + ", ".join(f"{old} → {new}" for old, new in draft.stand_ins.items()), MUTED))
        )
    return lines


async def save_scenario(desk: Desk) -> None:
    desk.require_idle()
    saver = await asyncio.to_thread(Saver, desk.workspace, desk.session, await desk.fresh_library())
    if path := await wait_for(
        desk.app, SaveDialog(saver, await asyncio.to_thread(saver.suggested_redactions))
    ):
        desk.reload()
        desk.notify(f"Saved {path} with its recording. F8 runs it.")
