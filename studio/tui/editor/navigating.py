"""The commands that open a file or move within it, and the quick fix."""

import asyncio

from studio.authoring.fixes import Fix, fixes_for
from studio.authoring.outline import every_file
from studio.authoring.refactoring import owner_of
from studio.authoring.symbols import Symbol, definition, symbol_at, usages
from studio.errors import InputError
from studio.text import count, one_line
from studio.tui.desk import Desk
from studio.tui.dialogs import Choice, pick
from studio.tui.editor.hooks import editor_of
from studio.tui.editor.problems import short_name
from studio.tui.skills.actions import named_change


async def open_file(desk: Desk) -> None:
    """The file that was open before comes first, so that Enter alone goes back."""
    recent = editor_of(desk).recent[1:]
    order = {path: index for index, path in enumerate(recent)}
    entries = sorted(every_file(desk.library), key=lambda one: order.get(one.path, len(order)))
    choices = [
        Choice(one_line(one.path.removeprefix("skills/")), one.path, one_line(one.help, 80))
        for one in entries
    ]
    if choice := await pick(desk.app, "Open", choices):
        desk.open_file(choice.value)


def find(desk: Desk) -> None:
    editor_of(desk).find.open()


async def complete(desk: Desk) -> None:
    area = editor_of(desk).area
    await area.caught_up()
    if area.has_focus:
        area.offer(asked=True)


def _symbol(desk: Desk) -> Symbol | None:
    area = editor_of(desk).area
    return symbol_at(desk.library, area.source.path, area.text, area.cursor_index)


def go_to_definition(desk: Desk) -> None:
    if (symbol := _symbol(desk)) is None:
        desk.notify("Put the cursor on the name of a tool, skill, fragment, model, context key or handler.")
    elif place := definition(desk.library, symbol):
        desk.open_file(place.path, place.line, place.column)
    else:
        desk.notify(f"'{one_line(symbol.name, 80)}' is not declared in this workspace.")


async def find_usages(desk: Desk) -> None:
    """Of the name at the cursor, else of the skill or fragment that is open."""
    editor = editor_of(desk)
    owner = owner_of(desk.library, editor.path)
    symbol = (_symbol(desk) if editor.has_focus_within else None) or (owner and Symbol("skill", owner.name))
    if not symbol:
        desk.notify("Put the cursor on a name, or open a skill or a fragment.")
        return
    name = one_line(symbol.name, 60)
    places = await asyncio.to_thread(usages, desk.workspace.draft, symbol)
    choices = [
        Choice(one_line(f"{short_name(one.path)}:{one.line}"), one, one_line(one.excerpt)) for one in places
    ]
    if not places:
        desk.notify(f"Nothing uses '{name}'.")
    elif choice := await pick(desk.app, f"{count(len(places), 'usage')} of {name}", choices):
        desk.open_file(choice.value.path, choice.value.line, choice.value.column)


def next_problem(desk: Desk) -> None:
    editor = editor_of(desk)
    row, column = editor.area.cursor_location
    places = sorted({(one.path, one.line, one.column) for one in editor.problems.everything})
    if not places:
        desk.notify("No problems.")
        return
    place = next((one for one in places if one > (editor.path, row + 1, column + 1)), places[0])
    desk.open_file(place[0])
    if editor.path == place[0]:
        editor.area.move_cursor((place[1] - 1, place[2] - 1), center=True)


async def quick_fix(desk: Desk) -> None:
    """For the problem chosen in Problems, else the nearest to the cursor that has a fix."""
    editor, draft = editor_of(desk), desk.workspace.draft
    chosen = editor.problems.row.value if editor.problems.has_focus and editor.problems.row else None
    if chosen:
        desk.open_file(chosen.path, chosen.line, chosen.column)
    await editor.area.caught_up()
    await desk.caught_up()
    for problem in [chosen] if chosen else editor.problems.nearest_first()[:20]:
        if fixes := fixes_for(draft, desk.library, problem, editor.area.text):
            choices = [Choice(one_line(fix.title), fix) for fix in fixes]
            choice = choices[0] if len(fixes) == 1 else await pick(desk.app, "Quick fix", choices)
            if choice:
                await _make(desk, choice.value)
            return
    raise InputError("No quick fix here." if editor.problems.here else "This file has no problem to fix.")


async def _make(desk: Desk, fix: Fix) -> None:
    if fix.name is not None:
        await named_change(desk, fix.title, fix.name, "Its name: letters, digits and hyphens.", fix.make)
    else:
        editor_of(desk).apply(fix.make(""), save=fix.saves)
