"""Where the author was in a workspace, so that the studio can come back to it."""

import asyncio
import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from studio import events as ev
from studio.errors import StudioError
from studio.library.skill import digest
from studio.system.storage import state_folder, write_atomically
from studio.tui.editor.api import editor_of
from studio.tui.skills.file_list import FileList
from studio.tui.state import AppState, FileLocation

_OPTIONS = ("agent", "channel", "sender", "mode", "llm")


@dataclass
class Visit:
    """The contents of a workspace's file under `visits/` in the state folder."""

    file: str = ""
    line: int = 1
    column: int = 1
    folded: list[str] = field(default_factory=list)
    session: str = ""
    options: dict[str, str] = field(default_factory=dict)
    skill_breakpoints: list[str] = field(default_factory=list)
    tool_breakpoints: list[str] = field(default_factory=list)
    pauses_after_route: bool = False
    pauses_on_failure: bool = False


def _path(root: Path) -> Path:
    return state_folder() / "visits" / f"{digest(str(root.resolve()))}.json"


def read_visit(root: Path) -> Visit:
    """A missing or damaged file gives a fresh start, since it holds nothing that the author wrote."""
    try:
        visit = Visit(**json.loads(_path(root).read_bytes()))
    except (OSError, ValueError, TypeError):
        return Visit()
    is_sound = all(type(value) is type(getattr(Visit(), name)) for name, value in vars(visit).items())
    return visit if is_sound else Visit()


class LastVisit:
    """Restores the last visit, and keeps this one after each turn and at the end."""

    def __init__(self, state: AppState) -> None:
        self.state = state
        self._area, self._files = editor_of(state).area, state.main.query_one(FileList)
        self._written = Visit()

    async def restore(self) -> None:
        state = self.state
        visit = self._written = read_visit(state.workspace.root)
        if visit.folded:
            self._files.set_folded(set(map(str, visit.folded)))
        if visit.file and state.buffers.text(visit.file) is not None:
            state.file_requested.publish(FileLocation(visit.file, visit.line, visit.column, focus=False))
        if visit.session:
            with suppress(StudioError, OSError):  # It was deleted meanwhile.
                state.switch_session(await asyncio.to_thread(state.workspace.session, visit.session))
        if visit.options or visit.session:
            with suppress(ValueError):
                options = ev.Options.model_validate({name: visit.options.get(name) for name in _OPTIONS})
                state.choose(**{name: getattr(options, name) for name in _OPTIONS})
                state.drop_stale_options()
        self._restore_breakpoints(visit)
        state.event_arrived.subscribe(state.main, self._on_event, immediate=True)

    def _restore_breakpoints(self, visit: Visit) -> None:
        points = self.state.breakpoints
        points.skills = set(map(str, visit.skill_breakpoints)) & self.state.library.named.keys()
        points.tools = set(map(str, visit.tool_breakpoints))
        points.route, points.failure = visit.pauses_after_route, visit.pauses_on_failure
        if points:
            from studio.tui.debugger.commands import show_bar

            show_bar(self.state)

    def _on_event(self, event: ev.Event) -> None:
        if isinstance(event, ev.TurnFinished):
            asyncio.get_running_loop().run_in_executor(None, self._write, self._now())

    def save(self) -> None:
        self._write(self._now())

    def _now(self) -> Visit:
        state, points = self.state, self.state.breakpoints
        row, column = self._area.cursor_location
        chosen = {name: getattr(state.options, name) for name in _OPTIONS} | {"llm": state.chosen_llm}
        return Visit(
            file=state.editing,
            line=row + 1,
            column=column + 1,
            folded=sorted(self._files.folded),
            session=state.session.id if state.session.turns else "",
            options={name: value for name, value in chosen.items() if value},
            skill_breakpoints=sorted(points.skills),
            tool_breakpoints=sorted(points.tools),
            pauses_after_route=points.route,
            pauses_on_failure=points.failure,
        )

    def _write(self, visit: Visit) -> None:
        if visit != self._written:
            self._written = visit
            with suppress(OSError):
                write_atomically(_path(self.state.workspace.root), json.dumps(asdict(visit)), private=True)
