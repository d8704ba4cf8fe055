"""The commands that change how the studio looks and which keys it takes."""

import re

from textual.keys import Keys

from studio.errors import InputError
from studio.tui.app import studio_of
from studio.tui.dialogs import Choice, ask, pick
from studio.tui.help import remappable_keys
from studio.tui.state import AppState

_CHORD = re.compile(r"(ctrl\+|alt\+)(shift\+)?[a-z0-9]|(ctrl\+|alt\+|shift\+)*f\d\d?")


async def change_theme(state: AppState) -> None:
    app = studio_of(state)
    names = sorted(
        (name for name, theme in app.available_themes.items() if not theme.ansi),
        key=lambda name: name not in app.theme_files,
    )
    choices = [Choice(name, name, f"themes/{name}.toml" if name in app.theme_files else "") for name in names]
    if choice := await pick(app, "Theme", choices, app.theme):
        app.theme = app.preferences.theme = choice.value
        app.preferences.save()


async def remap_key(state: AppState) -> None:
    app = studio_of(state)
    entries = remappable_keys(app)
    choice = await pick(
        app, "Remap a key", [Choice(entry.title, entry, entry.key or "no key") for entry in entries]
    )
    if choice is None:
        return
    entry = choice.value
    typed = await ask(
        app, entry.title, entry.key, "A key such as f9, alt+k or ctrl+g. Leave it empty for the default."
    )
    if typed is None:
        return
    key = "".join(typed.lower().split())
    if key and not _CHORD.fullmatch(key) and key not in {binding.value for binding in Keys}:
        raise InputError(f"'{typed}' is not a key that can be bound; write one such as f9, alt+k or ctrl+g")
    if taken := next((item for item in entries if key and item.key == key and item.id != entry.id), None):
        raise InputError(f"{key} is the key of '{taken.title}'; remap that first")
    app.preferences.keys = {
        id: binding for id, binding in (app.preferences.keys | {entry.id: key}).items() if binding
    }
    app.apply_keys()
    app.preferences.save()
