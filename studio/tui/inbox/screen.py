"""The Inbox screen and its keys."""

import asyncio
import os
from collections.abc import Coroutine
from dataclasses import replace
from typing import Any

from textual.app import ComposeResult
from textual.content import Content
from textual.style import Style
from textual.widgets import Static

from studio.errors import StudioError, describe
from studio.inbox.analysis import Analysis
from studio.text import count, one_line
from studio.traffic.source import Source
from studio.tui.dialogs import ask
from studio.tui.inbox import rows
from studio.tui.inbox.actions import Actions
from studio.tui.inbox.message_browser import MessageBrowser, Tab
from studio.tui.inbox.turn_browser import TurnBrowser
from studio.tui.inbox.view_model import InboxModel
from studio.tui.key_hints import KeyBar, key_of
from studio.tui.state import AppState
from studio.tui.views import Page, open_page
from studio.tui.widgets import MUTED, bind, mark, spread, styled

_WELCOME = """\
The inbox shows what your users ask for that no skill serves.

It reads this workspace's conversations, or a CSV, XLSX, JSON Lines or text file of messages."""


class InboxScreen(Page):
    """Topics, doubtful routes, coverage and stored turns, a tab each."""

    # Not DEFAULT_CSS, which the sizes that the studio gives every Pane would override.
    CSS = """
    InboxScreen #summary, InboxScreen #inbox-tabs { height: 1; padding: 0 1; link-style: none; }
    InboxScreen #summary { background: $panel; }
    InboxScreen #notice { height: 1fr; padding: 0 4; content-align: center middle; text-align: center; }
    InboxScreen MessageBrowser, InboxScreen TurnBrowser { height: 1fr; display: none; }
    InboxScreen Rows, InboxScreen #headings { text-wrap: nowrap; text-overflow: ellipsis; }
    InboxScreen #left { width: 36%; min-width: 32; max-width: 52; }
    InboxScreen #details { height: 22%; min-height: 7; max-height: 9; padding: 0 1; }
    InboxScreen #figures { height: auto; padding-left: 1; }
    InboxScreen #table { height: auto; max-height: 25vh; }
    InboxScreen #charts { height: 6; padding: 0 1; text-wrap: nowrap; }
    InboxScreen #turn-list { padding-left: 1; }
    """
    # fmt: off
    BINDINGS = [
        bind("inbox.stop", "escape", "stop", "Stop", "Stop waiting for the model", footer=True),
        bind("inbox.back", "escape,alt+b", "close", "Back", "Back to the studio", footer=True),
        bind("inbox.new", "n", "do('new')", "New skill", "Make a skill from these messages", footer=True),
        bind("inbox.send", "s", "do('send')", "Send to…", "Label them with a skill", footer=True),
        bind("inbox.none", "x", "do('no_skill')", "No skill", "Label them as for no skill", footer=True),
        bind("inbox.agree", "y", "do('agree')", "Agree", "Accept the source's label, or else the route", footer=True),
        *(bind(f"inbox.candidate-{n}", str(n), f"do('candidate', {n})", f"Skill {n}", "Label with that candidate")
          for n in (1, 2, 3)),
        bind("inbox.undo", "u", "do('undo')", "Undo", "Take back the latest label or skill", footer=True),
        bind("inbox.suggest", "g", "suggest", "Suggest", "Ask a model for a draft, and see its effect", footer=True),
        bind("inbox.edit", "e", "do('edit')", "Edit", "Open the skill in the editor", footer=True),
        bind("inbox.find", "slash", "find", "Find", "Show only messages with some words", footer=True),
        bind("inbox.open", "o", "open", "Open…", "Read a file of messages or a store", footer=True),
        bind("inbox.topics", "t", "tab('topics')", "Topics", "What no skill serves well"),
        bind("inbox.doubtful", "d", "tab('doubtful')", "Doubtful", "The routes that may be wrong"),
        bind("inbox.skills", "c", "tab('skills')", "Coverage", "The messages of each skill"),
        bind("inbox.turns", "r", "tab('turns')", "Turns", "Failures, cost and latency"),
    ]
    # fmt: on

    def __init__(self, state: AppState) -> None:
        super().__init__()
        self.state, self.model = state, InboxModel(state, self._redraw)
        self.browser, self.turns = MessageBrowser(self.model), TurnBrowser(self.model)
        self.actions, self._on_turns = Actions(self.browser), False
        self._drawn: object = None
        self._suggesting: asyncio.Task[Any] | None = None

    def compose(self) -> ComposeResult:
        yield from (Static(id=id) for id in ("summary", "inbox-tabs", "notice"))
        yield from (self.browser, self.turns, KeyBar())

    def on_mount(self) -> None:
        self.query_one("#inbox-tabs").auto_links = False
        self.set_interval(0.1, self._tick)
        self.state.library_changed.subscribe(
            self, lambda _: self.model.refresh() if self.is_current else None
        )

    def on_resize(self) -> None:
        self._draw_header()

    def _tick(self) -> None:
        if self.is_current and self._drawn != (self.model.progress, self.model.asking):
            self._draw_header()

    async def read(self, source: Source) -> None:
        self.state.app.release_input()
        try:
            self.model.error = ""
            await self.model.open(source)
        except (StudioError, OSError) as error:
            self.model.error = describe(error)
            if self.model.messages:
                raise
        self._redraw()

    @property
    def _has_turns(self) -> bool:
        return any(message.turn for message in self.model.messages[:1])

    def _redraw(self) -> None:
        is_ready = bool(self.model.analysis and self.model.messages)
        self._on_turns &= self._has_turns
        self.query_one("#notice").display = not is_ready
        self.browser.display, self.turns.display = (
            is_ready and not self._on_turns,
            is_ready and self._on_turns,
        )
        shown = self.turns if self._on_turns else self.browser
        if is_ready and not (self.focused and shown in self.focused.ancestors):
            self.set_focus(self.turns.table if self._on_turns else self.browser.groups)
        shown.redraw()
        self._draw_header()
        self.refresh_bindings()

    def _draw_header(self) -> None:
        model, analysis, width = self.model, self.model.analysis, self.size.width - 2
        self._drawn, is_narrow = (model.progress, model.asking), width < 110
        activity, done, total = model.progress or ("", 0, 0)
        status = (
            f"Asking {model.asking}"
            if model.asking
            else activity + f" {done / (total or 1):.0%}" * bool(total)
        )
        name = one_line(model.source.name, 16 if is_narrow else 40)
        title = styled(("Inbox  ", "bold $text-primary"), name)
        tabs = right = Content()
        if analysis and model.messages:
            size = (f"  {count(analysis.messages, 'message')}   ", MUTED)
            title = styled(
                title, size, rows.coverage(analysis, model.covered_at_first, 8 if is_narrow else 24)
            )
            tabs, right = self._tabs(analysis, is_narrow), rows.accuracy(model.effect, brief=is_narrow)
        else:
            self.query_one("#notice", Static).update(self._notice())
        busy = styled(mark("running"), (f" {status}", MUTED)) if status and analysis else Content()
        self.query_one("#summary", Static).update(spread(title, busy, width))
        self.query_one("#inbox-tabs", Static).update(spread(tabs, right, width))

    def _notice(self) -> Content:
        if progress := self.model.progress or (
            self.model.messages and not self.model.error and ("Routing", 0, 0)
        ):
            activity, done, total = progress
            figures = f"{done:,} of {total:,}" * bool(total)
            return styled(
                (activity, "bold"), "\n\n", rows.bar(done / (total or 1), 40), (f"\n\n{figures}", MUTED)
            )
        text = styled(mark("failed"), f" {self.model.error}") if self.model.error else styled(_WELCOME)
        return styled(text, "\n\n", rows.keyed((key_of(self.state, "inbox.open", "o"), "open a file")))

    def _tabs(self, analysis: Analysis, is_narrow: bool) -> Content:
        current = "turns" if self._on_turns else self.browser.tab
        tabs = [
            ("topics", "t", f"Topics {len(analysis.topics):,}"),
            ("doubtful", "d", f"Doubtful {len(analysis.doubtful):,}"),
            ("skills", "c", "Coverage"),
            *[("turns", "r", "Turns")] * self._has_turns,
        ]
        labels = (
            styled(" ", (key_of(self.state, f"inbox.{tab}", key), "bold $text-accent"), f" {title} ")
            .stylize_before("bold on $primary 30%" if tab == current else MUTED)
            .stylize(Style.from_meta({"@click": f"screen.tab('{tab}')"}))
            for tab, key, title in tabs
        )
        words = (f'  "{one_line(self.browser.words, 20)}"' * bool(self.browser.words), "$text-warning")
        return styled(Content("" if is_narrow else " ").join(labels), words)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("stop", "close"):
            return (action == "stop") == bool(self._suggesting)
        if parameters == ("undo",):
            return bool(self.model.undo)
        if action in ("do", "suggest"):
            return self.browser.display
        if action == "tab" and parameters == ("turns",):
            return self._has_turns
        return action != "find" or bool(self.model.messages)

    def action_tab(self, tab: Tab | str) -> None:
        self._on_turns = tab == "turns"
        if tab in ("topics", "doubtful", "skills"):
            self.browser.tab = tab
        self.set_focus(None)
        self._redraw()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """The next key waits until the work has opened its dialog, or has moved the cursor on."""

        async def holding() -> None:
            self.state.app.hold_input()
            await work

        self.state.spawn(holding(), self)

    def action_open(self) -> None:
        async def choose() -> None:
            help = "A file of messages, or a store's path or URL. Leave it empty for this workspace's conversations."
            if (typed := await ask(self.state.app, "Open", "", help)) is not None:
                typed, workspace = typed.strip().strip("'\""), self.state.workspace
                location = (
                    typed if "://" in typed else typed and str(workspace.root / os.path.expanduser(typed))
                )
                await self.read(Source(workspace.sessions_folder, location or None))

        self._spawn(choose())

    def action_find(self) -> None:
        async def find() -> None:
            help = "Show only the messages that have all these words. Leave it empty for every message."
            if (words := await ask(self.state.app, "Find", self.browser.words, help)) is not None:
                self.browser.words = words.strip()
                self.turns.filter = replace(self.turns.filter, words=words.strip())
                self._redraw()

        self._spawn(find())

    def action_do(self, name: str, *arguments: int) -> None:
        self._spawn(getattr(self.actions, name)(*arguments))

    def action_suggest(self) -> None:
        async def ask_model() -> None:
            self._suggesting = asyncio.current_task()
            self.refresh_bindings()
            try:
                await self.actions.suggest()
            finally:
                self._suggesting = None
                self.refresh_bindings()

        if not self._suggesting:
            self._spawn(ask_model())

    def action_stop(self) -> None:
        if self._suggesting:
            self._suggesting.cancel()


async def open_inbox(state: AppState, source: Source | None = None, agent: str | None = None) -> None:
    """On a later visit the same messages are there, unless there were none."""
    page = await open_page(state.app, InboxScreen, state)
    page.model.agent = agent or page.model.agent or state.options.agent
    if source or not page.model.messages:
        await page.read(source or page.model.source)
    else:
        page.model.refresh()
