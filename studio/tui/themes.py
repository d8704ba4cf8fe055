"""Themes from `themes/*.toml`: the workspace's own, over the ones that ship with the studio."""

import tomllib
from pathlib import Path

from textual.color import Color, ColorParseError
from textual.theme import Theme

from studio.errors import InputError, describe
from studio.system.storage import starter_folder
from studio.text import unknown

_COLOURS = "primary secondary accent success warning error foreground background surface panel"


def read_themes(root: Path) -> tuple[dict[str, Theme], list[str]]:
    """The themes by name, and a message for each file that is not one."""
    themes, problems = {}, []
    for folder in dict.fromkeys((starter_folder() / "themes", root / "themes")):
        for path in sorted(folder.glob("[!.]*.toml")):
            try:
                themes[path.stem] = _read_theme(path)
            except InputError as error:
                problems.append(str(error))
            except (OSError, ValueError, RecursionError) as error:
                problems.append(f"themes/{path.name}: {describe(error)}; mend it, and save it as UTF-8")
    return themes, problems


def _read_theme(path: Path) -> Theme:
    text = path.read_text(encoding="utf-8-sig")

    def fault(key: str, message: str) -> InputError:
        lines = [line.partition("=")[0].strip(" \t\"'[]") for line in text.split("\n")]
        return InputError(f"themes/{path.name}:{lines.index(key) + 1 if key in lines else 1}: {message}")

    colours = tomllib.loads(text)
    dark, variables = colours.pop("dark", True), colours.pop("variables", {})
    if not isinstance(dark, bool):
        raise fault("dark", "dark should be true or false, without quotes")
    if not isinstance(variables, dict):
        raise fault("variables", "variables should be a table of colours")
    if stray := next((key for key in colours if key not in _COLOURS.split()), None):
        raise fault(stray, unknown("key", stray, (*_COLOURS.split(), "dark", "variables")))
    if "primary" not in colours:
        raise fault("", 'a theme needs at least primary = "#rrggbb"')
    for key, value in (colours | variables).items():
        if key.endswith("style"):
            raise fault(key, f"{key} is not a colour; remove it")
        try:
            (colours if key in colours else variables)[key] = Color.parse(str(value).strip().lower()).hex
        except ColorParseError:
            raise fault(key, f'{key} should be a colour, such as "#7aa2f7" or "teal"') from None
    return Theme(path.stem, dark=dark, variables=variables, **colours)
