"""Import and export from the palette."""

import asyncio
import os
from pathlib import Path

from studio.authoring.formats.exporting import Format, InTheWay, export_skills
from studio.authoring.formats.importing import import_skills
from studio.authoring.formats.report import Line
from studio.authoring.refactoring import owner_of
from studio.text import count, one_line
from studio.tui.desk import Desk, Place
from studio.tui.dialogs import Choice, ask, confirm, pick
from studio.tui.editor.hooks import editor_of
from studio.tui.publishing.sheet import Sheet, show
from studio.tui.widgets import Row, mark, styled

_LISTED = 2000
_FORMATS: list[Choice[Format]] = [
    Choice("SKILL.md", "skill-md", "A folder for each skill, for any Agent Skills host"),
    Choice("Didactyl", "didactyl", "Nostr events, as JSON"),
]


async def import_from(desk: Desk) -> None:
    help = (
        "The path of a SKILL.md, a folder of them, Didactyl events or a JSON bundle. Nothing is overwritten."
    )
    if not (path := await _ask_path(desk, "Import", "", help)):
        return
    report = await asyncio.to_thread(import_skills, desk.workspace.draft, path)
    desk.reload()
    lines = list(report.lines())
    if len(lines) > _LISTED:
        lines = [line for line in lines if line.status != "ok"][:_LISTED]
    await show(desk, Sheet("Import", styled((report.summary, "bold")), list(map(_row, lines)), {}))


def _row(line: Line) -> Row:
    text = styled(mark(line.status), f" {line.text}") if line.status else styled((f"\n{line.text}", "bold"))
    return Row(text, value=line.place and Place(*line.place))


async def export_to(desk: Desk) -> None:
    library = await asyncio.to_thread(desk.workspace.draft.load)
    opened, names = owner_of(library, editor_of(desk).path or ""), [one.name for one in library.entries]
    choices = [Choice(one.name, [one.name], one_line(one.spec.description)) for one in library.entries]
    everything = Choice("All", names, count(len(names), "skill"))
    if not (which := await pick(desk.app, "Export", [everything, *choices], opened and [opened.name])):
        return
    if not (format := await pick(desk.app, f"Export {which.label} as", _FORMATS)):
        return
    keys = desk.workspace.keys(library)
    exported = await asyncio.to_thread(export_skills, library, keys, which.value, format.value)
    suggestion = "exported" if format.value == "skill-md" else f"exported/{which.label.lower()}.json"
    if not (out := await _ask_path(desk, "Export to", suggestion, "Where to write.")):
        return
    try:
        files = await asyncio.to_thread(exported.write, out)
    except InTheWay as error:
        if not await confirm(desk.app, "Replace?", f"{error.file} exists and differs.", "Replace"):
            return
        files = await asyncio.to_thread(exported.write, out, overwrite=True)
    lines = [*(Line("ok", str(file)) for file in files), *(Line("warning", note) for note in exported.notes)]
    lead = styled((f"Exported {count(len(exported.parts), 'skill')}", "bold"))
    await show(desk, Sheet("Export", lead, list(map(_row, lines[:_LISTED])), {}, enter=""))


async def _ask_path(desk: Desk, title: str, text: str, help: str) -> Path | None:
    typed = await ask(desk.app, title, text, f"{help} A relative path starts at the workspace.")
    path = (typed or "").strip().strip("'\"")  # A terminal quotes a file that is dropped on it.
    return desk.workspace.root / os.path.expanduser(path) if path else None
