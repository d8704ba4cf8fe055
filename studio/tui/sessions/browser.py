"""The stored conversations: search, reopen, fork, compare and export."""

import asyncio
from typing import Literal

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Input, OptionList, Static

from studio.errors import InputError
from studio.formatting import dollars
from studio.sessions.listing import SessionSummary, listings
from studio.sessions.markdown import write_markdown
from studio.sessions.session import Session
from studio.text import count, one_line
from studio.tui.dialogs import Choice, SearchDialog, pick, wait_for
from studio.tui.sessions.diff_dialog import show_diff
from studio.tui.sessions.fork_commands import choose_fork
from studio.tui.state import AppState
from studio.tui.widgets import MUTED, Row, Rows, mark, spread, styled

Action = Literal["open", "fork", "diff", "export"]

_LISTED = 200


class SessionBrowser(SearchDialog[tuple[Action, SessionSummary]]):
    DEFAULT_CSS = """
    SessionBrowser Input { margin: 1 0; }
    SessionBrowser Rows { scrollbar-gutter: stable; }
    SessionBrowser #said { height: 7; border-top: solid $border-blurred; text-wrap: nowrap; text-overflow: ellipsis; }
    """
    BINDINGS = [
        Binding("alt+k", "choose('fork')", "Fork", priority=True),
        Binding("alt+c", "choose('diff')", "Diff", priority=True),
        Binding("alt+x", "choose('export')", "Export", priority=True),
    ]

    def __init__(self, stored: list[SessionSummary], current: str) -> None:
        super().__init__(
            "Sessions", "enter open · alt+k fork · alt+c diff · alt+x export · esc close", large=True
        )
        self.stored, self.current = stored, current
        self.list = Rows()
        self.list.can_focus = False

    def compose_body(self) -> ComposeResult:
        yield Input(placeholder="Search what was said", compact=True)
        yield self.list
        yield Static(id="said")

    def on_resize(self) -> None:
        self.call_after_refresh(self._list)

    @on(Input.Changed)
    def _list(self) -> None:
        query = self.query_one(Input).value
        found = [session for session in self.stored if session.matches(query)]
        rows = [Row(self._line(item), value=item) for item in found[:_LISTED]]
        if len(found) > _LISTED or not found:
            text = (
                f"… and {len(found) - _LISTED:,} more; search to reach them"
                if found
                else "No session holds those words."
            )
            rows.append(Row(styled((text, MUTED))))
        self.list.show(rows)
        self.list.highlighted = 0
        self._preview()

    def _line(self, one: SessionSummary) -> Content:
        left = styled(
            mark(one.status),
            (" fork" if one.forked_from else "", "$text-accent"),
            f" {one_line(one.title)}",
            (" (open)" if one.id == self.current else "", "$text-primary"),
        )
        facts = f"{one_line(one.agent, 16)}  {count(len(one.messages), 'turn'):>8}  {one.when}"
        return spread(left, styled((facts, MUTED)), max(self.list.size.width - 1, 20))

    @on(OptionList.OptionHighlighted)
    def _preview(self) -> None:
        lines = []
        if (row := self.list.row) and (one := row.value):
            origin = f" · forked from {one.forked_from}" if one.forked_from else ""
            lines.append(styled((f"{one.id} · {one.status} · {dollars(one.cost)}{origin}", MUTED)))
            for number in one.turns_with(self.query_one(Input).value):
                lines.append(styled((f"{number} ❯ ", "$text-primary"), one_line(one.messages[number - 1])))
                lines.append(styled((f"    {one_line(one.replies[number - 1])}", MUTED)))
        self.query_one("#said", Static).update(Content("\n").join(lines))

    @on(Input.Submitted)
    @on(OptionList.OptionSelected)
    def _open(self) -> None:
        self.action_choose("open")

    def action_choose(self, action: Action) -> None:
        if (row := self.list.row) and row.value:
            self.dismiss((action, row.value))


async def browse(state: AppState) -> None:
    stored = await asyncio.to_thread(lambda: list(listings(state.session.path.parent)))
    if not stored:
        raise InputError("There are no sessions yet. Each conversation is stored as it happens.")
    if (chosen := await wait_for(state.app, SessionBrowser(stored, state.session.id))) is None:
        return
    action, listing = chosen
    is_open = listing.id == state.session.id
    if action == "diff" and not is_open and state.session.turns:
        await show_diff(state, listing.id, state.session)
        return
    session = state.session if is_open else await asyncio.to_thread(state.workspace.session, listing.id)
    if session.damage:
        state.notify(session.damage, "warning")
    if action == "export":
        await _export(state, session)
    elif action == "diff":
        if (origin := session.header.forked_from) is None:
            raise InputError("Open one session, then choose the other to compare it with.")
        await show_diff(state, origin.session, session)
    else:
        state.switch_session(session)
        if action == "fork":
            await _fork_a_turn(state)


async def _fork_a_turn(state: AppState) -> None:
    turns = [
        Choice(f"Turn {turn.number}", turn.number, one_line(turn.message, 60))
        for turn in state.session.turns[::-1]
    ]
    if choice := turns[0] if len(turns) == 1 else await pick(state.app, "Fork from", turns):
        state.show(state.session.trace(choice.value))
        await choose_fork(state)


async def export(state: AppState) -> None:
    if not state.session.turns:
        raise InputError("There is nothing to export yet. Send a message first.")
    await _export(state, state.session)


async def _export(state: AppState, session: Session) -> None:
    path = session.path.with_suffix(".md")
    await asyncio.to_thread(write_markdown, session, path)
    state.notify(f"Exported to {path.relative_to(state.workspace.root)}")
