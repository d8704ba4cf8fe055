"""The main screen: which pane goes where at each size, and the commands' keys."""

import inspect
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Horizontal
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from studio.tui.commands import COMMANDS
from studio.tui.preferences import Preferences
from studio.tui.widgets import Pane

if TYPE_CHECKING:
    from studio.tui.state import AppState

_AREAS = ("skills", "editor", "chat", "panels")
_PANELS = ("chain", "models", "tools", "prompt", "state")


class MainScreen(Screen[None]):
    """It starts with only its top line, while the engine loads; `mount_panes` then puts the panes in."""

    AUTO_FOCUS = ""
    ALLOW_IN_MAXIMIZED_VIEW = "KeyBar, #status, #debug"
    BINDINGS = [
        Binding("escape,ctrl+c", "escape", "Cancel turn", id="chat.cancel", tooltip="Stop the running turn"),
        *(
            # A command with no key gets one that no terminal sends, so that it can be remapped like the rest.
            Binding(
                command.key or f"none:{id}",
                f"command('{id}')",
                command.footer,
                bool(command.footer),
                priority=True,
                id=id,
                tooltip=command.help,
            )
            for id, command in COMMANDS.items()
        ),
    ]

    def __init__(self, preferences: Preferences) -> None:
        super().__init__(id="_default")
        self.preferences = preferences
        self.state: AppState | None = None
        self._area = "chat"

    def compose(self) -> ComposeResult:
        yield Static(" Skill Studio", id="status")

    async def mount_panes(self, state: "AppState") -> None:
        from studio.tui.chat.pane import ChatPane
        from studio.tui.editor.pane import EditorPane
        from studio.tui.key_hints import KeyBar
        from studio.tui.panels.chain import ChainPanel
        from studio.tui.panels.models import ModelsPanel
        from studio.tui.panels.prompt import PromptPanel
        from studio.tui.panels.state import StatePanel
        from studio.tui.panels.tools import ToolsPanel
        from studio.tui.skills.pane import SkillsPane
        from studio.tui.status import StatusBar

        self.state = state
        state.layout_changed.subscribe(self, lambda _: self.arrange_panes(), immediate=True)
        with self.app.batch_update():
            await self.query("#status").remove()
            work = Horizontal(SkillsPane(state), EditorPane(state), ChatPane(state), id="work")
            kinds = (ChainPanel, ModelsPanel, ToolsPanel, PromptPanel, StatePanel)
            areas = Container(work, Container(*(kind(state) for kind in kinds), id="panels"), id="areas")
            await self.mount(StatusBar(state), KeyBar(), Static(id="tabs"), areas)
            self.arrange_panes()
            self.set_focus(self.query_one("Composer"))

    def arrange_panes(self) -> None:
        """Wide: four columns. Medium: the panels go below, unless the editor is hidden. Narrow: tabs."""
        width, height = self.app.size
        shape = "narrow" if width < 110 or height < 28 else "medium" if width < 160 else "wide"
        hidden = set(_AREAS) if shape == "narrow" else set(self.preferences.hidden) - {"chat"}
        shown = {self._area, *(area for area in _AREAS if area not in hidden)}
        no_editor = shape != "narrow" and "editor" not in shown
        classes = {f"-{item}": item == shape for item in ("narrow", "medium", "wide")}
        self.update_classes(
            classes | {"-no-editor": no_editor, "-below": shape == "medium" and not no_editor}
        )
        areas = {name: found[0] for name in _AREAS if (found := list(self.query(f"#{name}")))}
        if len(areas) < len(_AREAS):  # The panes are not mounted yet.
            return
        for name, area in areas.items():
            area.display = name in shown
        self.query_one("#work").display = shown != {"panels"}
        share = min(max(self.preferences.editor_share, 20), 80)
        for name, part in (("editor", share), ("chat", 100 - share)):
            areas[name].styles.width = "1fr" if self.maximized else f"{part}fr"
        if shape == "narrow":
            self.query_one("#tabs", Static).update(self._tabs(), layout=False)

    on_resize = watch_maximized = arrange_panes

    def _tabs(self) -> Content:
        tabs = [
            f"[@click=screen.go_to('{name}')][{'b $text-primary on $surface' if name == self._area else '$text-muted'}]"
            f"{'▸' if name == self._area else ' '}{number} {name.title()} [/][/]"
            for number, name in enumerate(_AREAS, 1)
        ]
        return Content.from_markup(" " + " ".join(tabs) + "  [$text-muted]alt+number[/]")

    @property
    def focused_pane(self) -> Pane | None:
        ancestors = self.focused.ancestors_with_self if self.focused else []
        return next((ancestor for ancestor in reversed(ancestors) if isinstance(ancestor, Pane)), None)

    def on_descendant_focus(self, _: events.DescendantFocus) -> None:
        if (pane := self.focused_pane) is None:
            return
        if self.maximized not in (None, pane):
            self.minimize()
        if (area := "panels" if pane.id in _PANELS else str(pane.id)) != self._area:
            self._area = area
            if self.has_class("-narrow") or self.preferences.hidden:
                self.arrange_panes()

    def action_go_to(self, area: str) -> None:
        if area == "panels":
            now = self.focused_pane.id if self.focused_pane else None
            shown = [name for name in _PANELS if self.query_one(f"#{name}").display]
            area = shown[(shown.index(now) + 1) % len(shown)] if now in shown else shown[0]
        self.query_one(f"#{area}", Pane).take_focus()

    def action_maximise(self) -> None:
        if self.maximized:
            self.minimize()
        elif pane := self.focused_pane:
            self.maximize(pane, container=False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "escape" or bool(self.state and self.state.turn)

    def action_escape(self) -> None:
        if self.state:
            self.state.cancel()

    def action_command(self, id: str) -> None:
        if self.state:
            self.state.spawn(self._perform(COMMANDS[id].target), holds_input=True)

    async def _perform(self, target: str) -> None:
        if ":" not in target:
            await self.run_action(target)
        elif inspect.isawaitable(result := resolve_name(f"studio.tui.{target}")(self.state)):
            await result
        elif isinstance(result, Screen):
            self.app.push_screen(result)
