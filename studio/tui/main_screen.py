"""The main screen: it places the panes, follows the focus, and runs the commands."""

import inspect
from collections.abc import Iterator
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static, TextArea

from studio.tui.commands import COMMANDS, MENU_KEYS
from studio.tui.layout import AREAS, Arrangement, arrange
from studio.tui.preferences import Preferences
from studio.tui.textual_compat import lay_out_unseen
from studio.tui.widgets import Pane

if TYPE_CHECKING:
    from studio.tui.state import AppState

_CLICK_POLL = 0.05


def _bindings() -> Iterator[Binding]:
    yield Binding(MENU_KEYS, "menu", show=False, priority=True, id="menu")
    yield Binding("question_mark", "menu", show=False)
    yield Binding("escape", "escape", "Cancel turn", id="chat.cancel", tooltip="Stop the running turn")
    yield Binding("ctrl+c", "interrupt", show=False)
    for id, command in COMMANDS.items():
        # A command with no shortcut gets one that no terminal sends, so that it can be remapped like the rest.
        yield Binding(command.key or f"none:{id}", f"command('{id}')", show=False, priority=True, id=id)
        if command.paused:
            yield Binding(command.paused, f"while_paused('{id}')", show=False, priority=True)


class MainScreen(Screen[None]):
    """It starts with only its top line, while the engine loads; `mount_panes` then puts the panes in."""

    AUTO_FOCUS = ""
    ALLOW_IN_MAXIMIZED_VIEW = "KeyBar, #status, #debug"
    BINDINGS = [*_bindings()]

    def __init__(self, preferences: Preferences) -> None:
        super().__init__(id="_default")
        self.preferences = preferences
        self.state: AppState | None = None
        self.opening_line = Static(" Skill Studio", id="opening")
        self.arrangement = Arrangement(frozenset())
        self.skills_need = 0
        """The width at which the skill list would cut no name short."""
        self._areas: dict[str, Pane | Container] = {}

    def compose(self) -> ComposeResult:
        yield self.opening_line

    async def mount_panes(self, state: "AppState") -> None:
        from studio.tui.borders import DraggableBorders
        from studio.tui.chat.pane import ChatPane
        from studio.tui.editor.pane import EditorPane
        from studio.tui.key_hints import MainKeyBar
        from studio.tui.panels.column import PanelColumn
        from studio.tui.skills.pane import SkillsPane
        from studio.tui.status import StatusBar

        self.state = state
        for signal in (state.layout_changed, state.view_changed):
            signal.subscribe(self, lambda _: self.arrange_panes(), immediate=True)
        skills, editor, chat, panels = (
            SkillsPane(state),
            EditorPane(state),
            ChatPane(state),
            PanelColumn(state),
        )
        with self.app.batch_update():
            self.opening_line.display = False  # Removing it would draw the screen a second time.
            areas = DraggableBorders(state, skills, Container(editor, chat, id="work"), panels, id="areas")
            await self.mount(StatusBar(state), MainKeyBar(state), Static(id="tabs"), areas)
            self._areas = {"skills": skills, "editor": editor, "chat": chat, "panels": panels}
            self.arrange_panes()
            self.set_focus(chat.composer)
            for _ in range(2):  # The panels choose their heights once they know their widths.
                await lay_out_unseen(self)

    def arrange_panes(self) -> None:
        """Give the room to what the author is doing."""
        state = self.state
        if state is None or not self._areas:
            return
        plan = arrange(
            self.app.size,
            self.preferences,
            state.area,
            is_writing=state.is_writing,
            has_turn=bool(state.trace),
            skills_need=self.skills_need,
        )
        if self.maximized:
            plan = Arrangement(frozenset([state.area]), is_tabbed=True)
        if plan == self.arrangement:
            return
        self.arrangement = plan
        for name, area in self._areas.items():
            area.display = name in plan.shown
        self.query_one("#work").display = not plan.shown.isdisjoint(("editor", "chat"))
        self._areas["skills"].styles.width = plan.skills_width or "1fr"
        self._areas["panels"].styles.width = plan.panels_width or "1fr"
        self._areas["editor"].styles.height = f"{plan.editor_share}fr"
        self._areas["chat"].styles.height = f"{100 - plan.editor_share}fr"
        tabs = self.query_one("#tabs", Static)
        tabs.display = plan.is_tabbed
        if plan.is_tabbed:
            tabs.update(_tabs(state), layout=False)

    on_resize = watch_maximized = arrange_panes

    @property
    def focused_pane(self) -> Pane | None:
        ancestors = self.focused.ancestors_with_self if self.focused else []
        return next((ancestor for ancestor in reversed(ancestors) if isinstance(ancestor, Pane)), None)

    def on_descendant_focus(self, _: events.DescendantFocus) -> None:
        self._follow_focus()

    def _follow_focus(self) -> None:
        pane = self.focused_pane
        if pane is None or self.state is None:
            return
        if self.state.app.is_button_down:  # Nothing may move from under a click.
            self.set_timer(_CLICK_POLL, self._follow_focus)
            return
        if self.maximized not in (None, pane):
            self.minimize()
        self.state.enter_area(pane.id if pane.id in AREAS else "panels")

    def action_go_to(self, area: str) -> None:
        if area == "panels":
            shown = [pane for pane in self._areas["panels"].query(Pane) if pane.display]
            now = self.focused_pane
            following = shown.index(now) + 1 if now and now in shown else 0
            shown[following % len(shown)].take_focus()
        else:
            self.query_one(f"#{area}", Pane).take_focus()

    def action_maximise(self) -> None:
        if self.maximized:
            self.minimize()
        elif self.focused_pane:
            self.maximize(self.focused_pane, container=False)

    async def action_text(self, action: str) -> None:
        """Run an action of the focused text field, else of the editor."""
        field = self.focused if isinstance(self.focused, TextArea) else self.query_one("CodeArea")
        self.set_focus(field)
        await field.run_action(action)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        debugger = self.state.debugger if self.state and self.state.turn else None
        if action == "while_paused":
            return bool(debugger and debugger.pause)
        if action == "interrupt":
            return bool(debugger)
        if action == "escape":
            # It also closes dialogs, so one too many must not end a turn that is being debugged.
            return bool(debugger and not debugger.pause and debugger.pace == "continue")
        return True

    def action_escape(self) -> None:
        if self.state:
            self.state.cancel()

    action_interrupt = action_escape

    def action_menu(self) -> None:
        self._start("menu:show_menu")

    def action_command(self, id: str) -> None:
        self._start(COMMANDS[id].target)

    action_while_paused = action_command

    def _start(self, target: str) -> None:
        if self.state:
            self.state.spawn(self._perform(target), holds_input=True)

    async def _perform(self, target: str) -> None:
        if ":" not in target:
            await self.run_action(target)
            return
        result = resolve_name(f"studio.tui.{target}")(self.state)
        if inspect.isawaitable(result):
            await result
        elif isinstance(result, Screen):
            self.app.push_screen(result)


def _tabs(state: "AppState") -> Content:
    from studio.tui.key_hints import command_link, menu_key

    tabs = []
    for number, name in enumerate(AREAS, 1):
        is_open = name == state.area
        label = f"{'▸' if is_open else ' '}{number} {name.title()} "
        tabs.append(
            command_link(
                f"go.{name}", (label, "bold $text-primary on $surface" if is_open else "$text-muted")
            )
        )
    return Content(" ").join(
        [Content(), *tabs, Content.styled(f" {menu_key(state)} and a number", "$text-muted")]
    )
