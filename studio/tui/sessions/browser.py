"""The stored conversations: search, reopen, fork, compare and export."""

import asyncio
from itertools import islice
from typing import Literal

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import OptionList, Static

from studio.errors import InputError
from studio.formatting import dollars
from studio.sessions.listing import SessionSummary, listings
from studio.sessions.markdown import write_markdown
from studio.sessions.session import Session
from studio.system.storage import make_ignored_folder
from studio.text import count, one_line
from studio.tui.dialogs import Choice, SearchDialog, pick, wait_for
from studio.tui.sessions.diff_dialog import show_diff
from studio.tui.sessions.fork_commands import choose_fork
from studio.tui.state import AppState
from studio.tui.widgets import MUTED, Row, mark, note, spread, styled

Action = Literal["open", "fork", "test", "diff", "export"]

_LISTED = 200
_SEARCHED = 10_000


class SessionBrowser(SearchDialog[tuple[Action, SessionSummary]]):
    """Searches the stored sessions, and returns one with the action chosen for it."""

    DEFAULT_CSS = """
    SessionBrowser Input { margin: 1 0; }
    SessionBrowser Rows { scrollbar-gutter: stable; }
    SessionBrowser #preview { height: 7; border-top: solid $border-blurred; text-wrap: nowrap; text-overflow: ellipsis; }
    """
    BINDINGS = [
        Binding("alt+k", "choose('fork')", "Fork", priority=True),
        Binding("alt+s", "choose('test')", "Save as scenario", priority=True),
        Binding("alt+c", "choose('diff')", "Diff", priority=True),
        Binding("alt+x", "choose('export')", "Export", priority=True),
    ]

    def __init__(self, stored: list[SessionSummary], current: str) -> None:
        keys = "enter open · alt+k fork · alt+s test · alt+c diff · alt+x export · esc"
        super().__init__("Sessions", keys, "Search what was said", large=True)
        self.stored, self.current = stored, current

    def compose_body(self) -> ComposeResult:
        yield from (self.input, self.list, Static(id="preview"))

    def on_resize(self) -> None:
        self.call_after_refresh(self.refill)

    def fill(self, typed: str) -> None:
        found = [session for session in self.stored if session.matches(typed)]
        rows = [Row(self._line(item), value=item) for item in found[:_LISTED]]
        if len(found) > _LISTED or not found:
            more = f"… and {len(found) - _LISTED:,} more; search to reach them"
            rows.append(note(more if found else "No session holds those words."))
        if len(self.stored) == _SEARCHED:
            rows.append(note(f"Of the latest {_SEARCHED:,}; `studio sessions WORDS` searches all."))
        self.list.show(rows)
        self.list.highlighted = 0
        self._preview()

    def _line(self, session: SessionSummary) -> Content:
        left = styled(
            mark(session.status),
            (" served" if session.is_served else " fork" if session.forked_from else "", "$text-accent"),
            f" {one_line(session.title)}",
            (" (open)" if session.id == self.current else "", "$text-primary"),
        )
        facts = f"{one_line(session.agent, 16)}  {count(len(session.messages), 'turn'):>8}  {session.when}"
        return spread(left, styled((facts, MUTED)), max(self.list.size.width - 1, 20))

    @on(OptionList.OptionHighlighted)
    def _preview(self) -> None:
        lines = []
        if session := self.list.value:
            origin = f" · forked from {session.forked_from}" if session.forked_from else ""
            lines.append(
                styled((f"{session.id} · {session.status} · {dollars(session.cost)}{origin}", MUTED))
            )
            for said in session.earlier[-2:]:
                lines.append(
                    styled((f"  {'❯' if said.role == 'user' else ' '} {one_line(said.content)}", MUTED))
                )
            for number in session.turns_with(self.input.value):
                lines.append(
                    styled((f"{number} ❯ ", "$text-primary"), one_line(session.messages[number - 1]))
                )
                lines.append(styled((f"    {one_line(session.replies[number - 1])}", MUTED)))
        self.query_one("#preview", Static).update(Content("\n").join(lines))

    def choose(self, session: SessionSummary) -> None:
        self.dismiss(("open", session))

    def action_choose(self, action: Action) -> None:
        if self.list.value:
            self.dismiss((action, self.list.value))


async def browse(state: AppState) -> None:
    stored = await asyncio.to_thread(list, islice(listings(state.session.path.parent), _SEARCHED))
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
        elif action == "test":
            await state.main.run_action("command('checks.save')")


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
    make_ignored_folder(path.parent)  # It may not exist yet, if the session came from a server's store.
    await asyncio.to_thread(write_markdown, session, path)
    root = state.workspace.root
    state.notify(f"Exported to {path.relative_to(root) if path.is_relative_to(root) else path}")
