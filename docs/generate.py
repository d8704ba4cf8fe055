"""Write the parts of the manual that come from the program: `python docs/generate.py [screenshot]`."""

import asyncio
import os
import sys
import tempfile
from itertools import groupby
from pathlib import Path

import click

from studio.cli import main as studio
from studio.tui.app import StudioApp
from studio.tui.commands import COMMANDS
from studio.tui.help import remappable_keys

DOCS = Path(__file__).parent

COMMANDS_INTRODUCTION = """\
# Commands

<!-- Written by docs/generate.py. -->

`studio [-C DIR] [COMMAND]`. With no command it opens the studio. The exit status is 0 when all is well, 1
when a check or a turn failed, and 2 for bad usage or unreadable input. With `--json`, standard output
holds only JSON; progress and warnings go to standard error.

For shell completion of commands, options and the workspace's names, add one line to your shell's start-up file:

| Shell | Line |
|---|---|
| bash | `eval "$(_STUDIO_COMPLETE=bash_source studio)"` |
| zsh | `eval "$(_STUDIO_COMPLETE=zsh_source studio)"` |
| fish | `_STUDIO_COMPLETE=fish_source studio \\| source` |
"""
KEYS_INTRODUCTION = """\
# Keys

<!-- Written by docs/generate.py. -->

`ctrl+k` opens the menu, which shows its choices: `ctrl+k` `s` `f` forks a turn. Where a terminal keeps `ctrl+k` for
itself, as VS Code's may, `ctrl+b` does the same. Shortcuts are a quicker way for keyboards that send them, and
[The screen](screen.md#preferences) says how to remap one by its id. A dialog shows its keys on its lower border.
"""


def commands_page() -> str:
    root = click.Context(studio, info_name="studio", terminal_width=100, max_content_width=100)
    sections = [COMMANDS_INTRODUCTION]
    for name in studio.list_commands(root):
        command = studio.get_command(root, name)
        context = click.Context(command, root, name, help_option_names=[])
        sections.append(f"## {name}\n\n```text\n{command.get_help(context)}\n```\n")
    return "\n".join(sections)


async def keys_page(root: Path) -> str:
    async with StudioApp(root).run_test() as pilot:
        await pilot.app.ready.wait()
        entries = remappable_keys(pilot.app.state)
    sections = [KEYS_INTRODUCTION]
    for section, group in groupby(entries, key=lambda entry: entry.section):
        rows = ["| Menu | Shortcut | Command | | Id |", "|---|---|---|---|---|"]
        for entry in group:
            command = COMMANDS.get(entry.id)
            keys = entry.key.split(",") if entry.key else []
            if command and command.paused:
                keys.insert(0, f"{command.paused} while paused")
            menu = command.menu if command else ""
            rows.append(f"| {menu} | {', '.join(keys)} | {entry.title} | {entry.help} | `{entry.id}` |")
        sections.append("\n".join([f"## {section}\n", *rows, ""]))
    return "\n".join(sections)


async def screenshot(root: Path) -> str:
    """A real turn with the embedded model, which must have been downloaded."""
    async with StudioApp(root).run_test(size=(170, 38)) as pilot:
        await pilot.app.ready.wait()
        state = pilot.app.state
        state.open_file("skills/guest/maintenance.toml")
        await state.run(await state.start("The sink is leaking, and what time is checkout?"))
        pilot.app.main.action_go_to("chat")
        await pilot.press(*"the shower is cold too")
        await pilot.pause(2)
        return pilot.app.export_screenshot()


def main() -> None:
    for name in [name for name in os.environ if name.endswith("_API_KEY") or name == "NO_COLOR"]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["STUDIO_STATE"] = f"{folder}/state"
        studio(["-C", folder, "init"], standalone_mode=False)
        (DOCS / "commands.md").write_text(commands_page())
        (DOCS / "keys.md").write_text(asyncio.run(keys_page(Path(folder))))
        if "screenshot" in sys.argv[1:]:
            (DOCS / "screenshot.svg").write_text(asyncio.run(screenshot(Path(folder))))


if __name__ == "__main__":
    main()
