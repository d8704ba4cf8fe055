"""The commands that make, copy, rename and delete files. Each acts on the file that the editor shows."""

import asyncio
from functools import partial
from pathlib import PurePosixPath

from studio.authoring.chains.members import loose_ends, relieved_of_reply, repliers
from studio.authoring.editing import declarations, new_files
from studio.authoring.editing.changes import Change
from studio.authoring.editing.declarations import Declaration
from studio.authoring.editing.new_files import FileTemplate, TemplateValues
from studio.authoring.language import refactoring
from studio.authoring.language.symbols import Symbol, usages
from studio.errors import InputError
from studio.library.library import Library
from studio.text import count, one_line
from studio.tui.dialogs import Choice, confirm, pick, pick_if_several
from studio.tui.editor.api import editor_of, named_change
from studio.tui.key_hints import key_of
from studio.tui.state import AppState, FileLocation


def _message(state: AppState) -> str:
    """The text in the chat input, else the message of the selected turn."""
    return state.typed.strip() or (state.trace.started.message if state.trace else "")


async def new(state: AppState) -> None:
    templates = dict.fromkeys([new_files.usual_template(state.library), *new_files.TEMPLATES])
    kinds: list[FileTemplate | Declaration] = [*templates, *declarations.DECLARATIONS]
    choices: list[Choice[FileTemplate | Declaration | None]] = [
        Choice(kind.title, kind, kind.help) for kind in kinds
    ]
    if message := _message(state):
        choices.insert(1, Choice("Skill for this message", None, one_line(message, 60)))
    if not (choice := await pick(state.app, "New", choices)):
        return
    if isinstance(choice.value, Declaration):
        await declare(state, choice.value)
    else:
        await (_create(state, choice.value) if choice.value else new_from_message(state))


async def declare(state: AppState, kind: Declaration) -> None:
    await state.caught_up()
    name = ""

    def make(typed: str) -> Change:
        nonlocal name
        name = declarations.checked_key(typed)
        return declarations.declare(state.library, kind, name, state.options.agent)

    if not await named_change(state, f"New: {kind.title}", "", f"Its name, such as {kind.example}.", make):
        return
    if kind is declarations.PROVIDER:
        await _set_up_provider(state, name)
    if kind is declarations.AGENT and not state.published:
        await state.caught_up()
        state.choose(agent=name)
    state.notify(kind.next_step.format(name=name))


async def _set_up_provider(state: AppState, name: str) -> None:
    if declarations.needs_address(name):
        help, set_address = "Where it serves OpenAI's format.", partial(declarations.set_address, name)
        if not await named_change(
            state, f"Address of {name}", declarations.SAMPLE_ADDRESS, help, set_address
        ):
            return
    await state.caught_up()
    agent = state.library.config.agent_name(state.options.agent)
    help = (
        f"Its name at that server. {agent} will answer with it; leave it empty to keep the model that it has."
    )
    await named_change(
        state, f"A model of {name}", "", help, partial(declarations.use_model, state.library, agent, name)
    )


async def new_from_message(state: AppState) -> None:
    if not (message := _message(state)):
        raise InputError("Type or send a message in the chat first; it becomes the new skill's example.")
    await _create(state, new_files.usual_template(state.library), message)


async def _create(state: AppState, template: FileTemplate, message: str = "") -> None:
    after = await _sources(state) if template is new_files.STEP else ()
    if after is None:
        return
    make = partial(
        new_files.create, state.library, template, values=TemplateValues(state.options.agent, message, after)
    )
    name = new_files.name_from(message) if message else ""
    remark = _who_replies(state.library, after) if after else ""
    change = await named_change(
        state, f"New: {template.title}", name, "Its name, such as late-checkout.", make
    )
    if change and remark:
        state.notify(remark)


def _who_replies(library: Library, after: tuple[str, ...]) -> str:
    relieved = ", ".join(step.name for step in relieved_of_reply(library, after))
    if relieved:
        return f"The new step gives the reply, in place of {relieved}."
    names = ", ".join(step.name for step in repliers(library, after))
    return names and f"The reply still comes from {names}. Set reply = true to add this step's output."


async def _sources(state: AppState) -> tuple[str, ...] | None:
    """The skills that a new step follows. Where another branch has a loose end, the step can join it."""
    await state.caught_up()
    library = state.library
    if not library.entries:
        raise InputError("A chain step follows another skill; make that one first.")
    choices = [
        Choice(entry.name, entry.name, one_line(entry.spec.description, 80))
        for entry in state.library.entries
    ]
    owner = refactoring.owner_of(state.library, state.editing)
    choice = await pick(state.app, "Run after", choices, owner and owner.name)
    if choice is None:
        return None
    name = choice.value
    ends = loose_ends(library, library.entries_by_name[name])
    joins: list[Choice[tuple[str, ...]]] = [Choice(f"Only {name}", (name,))]
    for end in ends:
        joins.append(Choice(f"{name} and {end}", (name, end), "a join"))
    if len(ends) > 1:
        joins.append(Choice(f"{', '.join([name, *ends[:-1]])} and {ends[-1]}", (name, *ends), "a join"))
    joined = await pick_if_several(state.app, "Wait for", joins)
    return joined.value if joined else None


async def _open_file(state: AppState) -> tuple[str, str]:
    """The path and the name of the file in the editor."""
    if not (path := state.editing):
        raise InputError("No file is open.")
    await state.caught_up()
    owner = refactoring.owner_of(state.library, path)
    return path, owner.name if owner else PurePosixPath(path).stem


async def duplicate(state: AppState) -> None:
    path, name = await _open_file(state)
    make = partial(refactoring.duplicate, state.library, path)
    await named_change(state, f"Duplicate {name}", f"{name}-copy", "The name of the copy.", make)


async def rename(state: AppState) -> None:
    path, name = await _open_file(state)
    make = partial(refactoring.rename, state.workspace.draft, path)
    help = "References follow, in checks too. folder/name moves it."
    if (change := await named_change(state, f"Rename {name}", name, help, make)) and change.moves:
        others = count(len(change.edits.keys() - {path}), "other file")
        state.notify(f"Renamed to {change.opens}, and updated {others}.")


async def delete(state: AppState) -> None:
    path, name = await _open_file(state)
    editor, home = editor_of(state), refactoring.home_of(state.library, path)
    owner = refactoring.owner_of(state.library, path)
    is_named = owner is not None and owner.path == path
    places = await asyncio.to_thread(usages, state.workspace.draft, Symbol("skill", name)) if is_named else []
    users = sorted({place.path for place in places} - {path})
    body = f"{home}{'/ and all that is in it' * (home != path)} goes to the trash."
    if users:
        body += "\n\nIt is used by:\n" + "\n".join(users[:10]) + "\n…" * (len(users) > 10)
    if await confirm(state.app, f"Delete {name}?", body, "Delete"):
        editor.buffers.delete(home)
        editor.buffers_changed()
        state.notify(f"Deleted {name}. {key_of(state, 'edit.undelete')} brings it back.")


async def undelete(state: AppState) -> None:
    editor = editor_of(state)
    home = editor.buffers.undelete()
    editor.redraw()
    await state.caught_up()
    path = next(
        (skill for skill in state.library.layout.agent_skills if skill.rpartition("/")[0] == home), home
    )
    editor.open(FileLocation(path, focus=False))
    state.notify(f"{home} is back.")
