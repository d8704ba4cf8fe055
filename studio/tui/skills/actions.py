"""The commands that make, copy, rename and delete files. Each acts on the file that the editor shows."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import PurePosixPath

from studio.authoring import new_files, refactoring
from studio.authoring.changes import Change
from studio.authoring.new_files import Seed, Template
from studio.authoring.symbols import Symbol, usages
from studio.errors import InputError
from studio.text import count, one_line
from studio.tui.desk import Desk, Place
from studio.tui.dialogs import Choice, ask, confirm, pick
from studio.tui.editor.hooks import editor_of
from studio.tui.hints import key_of


async def named_change(
    desk: Desk, title: str, name: str, help: str, make: Callable[[str], Change]
) -> Change | None:
    """Ask for a name until one will do, and make the change on disk."""
    while (typed := await ask(desk.app, title, name, help)) is not None:
        try:
            change = await asyncio.to_thread(make, typed)
            editor_of(desk).apply(change, save=True)
        except InputError as error:
            name, help = typed, f"✗ {error}"
        else:
            return change
    return None


def _message(desk: Desk) -> str:
    """What stands in the chat input, else the message of the selected turn."""
    return desk.typed.strip() or (desk.trace.started.message if desk.trace else "")


async def new(desk: Desk) -> None:
    choices: list[Choice[Template | None]] = [Choice(one.title, one, one.help) for one in new_files.TEMPLATES]
    if message := _message(desk):
        choices.insert(1, Choice("Skill for this message", None, one_line(message, 60)))
    if choice := await pick(desk.app, "New", choices):
        await (_create(desk, choice.value) if choice.value else new_from_message(desk))


async def new_from_message(desk: Desk) -> None:
    if not (message := _message(desk)):
        raise InputError("Type or send a message in the chat first; it becomes the new skill's example.")
    await _create(desk, new_files.SKILL, message)


async def _create(desk: Desk, template: Template, message: str = "") -> None:
    after = await _source_skill(desk) if template is new_files.STEP else ""
    if after is None:
        return
    make = partial(new_files.create, desk.library, template, seed=Seed(desk.options.agent, message, after))
    name = new_files.name_from(message) if message else ""
    await named_change(desk, f"New: {template.title}", name, "Its name, such as late-checkout.", make)


async def _source_skill(desk: Desk) -> str | None:
    if not desk.library.entries:
        raise InputError("A chain step follows another skill; make that one first.")
    choices = [Choice(one.name, one.name, one_line(one.spec.description, 80)) for one in desk.library.entries]
    owner = refactoring.owner_of(desk.library, desk.editing)
    choice = await pick(desk.app, "Run after", choices, owner and owner.name)
    return choice.value if choice else None


async def _open_file(desk: Desk) -> tuple[str, str]:
    """Its path and its name."""
    if not (path := desk.editing):
        raise InputError("No file is open.")
    await desk.caught_up()
    owner = refactoring.owner_of(desk.library, path)
    return path, owner.name if owner else PurePosixPath(path).stem


async def duplicate(desk: Desk) -> None:
    path, name = await _open_file(desk)
    make = partial(refactoring.duplicate, desk.library, path)
    await named_change(desk, f"Duplicate {name}", f"{name}-copy", "The name of the copy.", make)


async def rename(desk: Desk) -> None:
    path, name = await _open_file(desk)
    make = partial(refactoring.rename, desk.workspace.draft, path)
    help = "References follow, in checks too. folder/name moves it."
    if (change := await named_change(desk, f"Rename {name}", name, help, make)) and change.moves:
        others = count(len(change.edits.keys() - {path}), "other file")
        desk.notify(f"Renamed to {change.opens}, and updated {others}.")


async def delete(desk: Desk) -> None:
    path, name = await _open_file(desk)
    editor, home = editor_of(desk), refactoring.home_of(desk.library, path)
    owner = refactoring.owner_of(desk.library, path)
    is_named = owner is not None and owner.path == path
    places = await asyncio.to_thread(usages, desk.workspace.draft, Symbol("skill", name)) if is_named else []
    users = sorted({one.path for one in places} - {path})
    body = f"{home}{'/ and all that is in it' * (home != path)} goes to the trash."
    if users:
        body += "\n\nIt is used by:\n" + "\n".join(users[:10]) + "\n…" * (len(users) > 10)
    if await confirm(desk.app, f"Delete {name}?", body, "Delete"):
        editor.buffers.delete(home)
        editor.redraw()
        desk.reload()
        desk.notify(f"Deleted {name}. {key_of(desk, 'edit.undelete')} brings it back.")


async def undelete(desk: Desk) -> None:
    editor = editor_of(desk)
    home = editor.buffers.undelete()
    editor.redraw()
    await desk.caught_up()
    path = next((one for one in desk.library.layout.agent_skills if one.rpartition("/")[0] == home), home)
    editor.open(Place(path, focus=False))
    desk.notify(f"{home} is back.")
