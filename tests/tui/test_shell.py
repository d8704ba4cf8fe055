from pkgutil import resolve_name

import pytest
from textual import events

from studio.tui.commands import COMMANDS
from studio.tui.dialogs import edit_text
from studio.tui.main_screen import MainScreen
from studio.tui.preferences import Preferences, preferences_path
from studio.tui.themes import read_themes
from tests.support.random_input import burst
from tests.support.screen import SIZES, open_studio, screen_text, until


def test_every_command_exists_and_has_a_key_of_its_own():
    for command in COMMANDS.values():
        if ":" in command.target:
            assert callable(resolve_name(f"studio.tui.{command.target}"))
        else:
            assert callable(getattr(MainScreen, f"action_{command.target.partition('(')[0]}"))
    keys = [key for command in COMMANDS.values() if command.key for key in command.key.split(",")]
    assert len(keys) == len(set(keys))


async def test_every_pane_is_within_reach_on_a_small_terminal(example):
    async with open_studio(example, size=SIZES["narrow"]) as pilot:
        reached = []
        for key in ("alt+1", "alt+2", "alt+3", *["alt+4"] * 5):
            before = pilot.app.main.focused_pane
            await pilot.press(key)
            await until(
                pilot,
                lambda before=before: (pane := pilot.app.main.focused_pane) is not before and pane.region,
            )
            reached.append(pilot.app.main.focused_pane.id)
        assert reached == ["skills", "editor", "chat", "chain", "models", "tools", "state", "prompt"]


async def test_any_pane_maximises(example):
    async with open_studio(example) as pilot:
        for key, name in (("alt+1", "skills"), ("alt+4", "chain"), ("alt+3", "chat")):
            pane = pilot.app.main.query_one(f"#{name}")
            await pilot.press(key)
            await until(pilot, lambda pane=pane: pane.has_focus_within)
            await pilot.press("alt+z")
            await until(pilot, lambda pane=pane: pane.region.size == (180, 46))


async def test_the_palette_runs_a_command_and_the_theme_is_remembered(example):
    async with open_studio(example) as pilot:
        await pilot.press("ctrl+p", *"theme")
        await until(
            pilot,
            lambda: "Change theme" in screen_text(pilot.app) and "Switch agent" not in screen_text(pilot.app),
        )
        await pilot.press("enter")
        await until(pilot, "themes/light.toml")
        await pilot.press(*"high", "enter")
        await until(pilot, lambda: pilot.app.theme == "high-contrast")
    async with open_studio(example) as pilot:
        assert pilot.app.theme == "high-contrast"


async def test_a_theme_reloads_when_its_file_changes(example):
    async with open_studio(example) as pilot:

        def is_repainted():
            (example / "themes/dark.toml").write_text('primary = "#ff0000"\nbackground = "#001100"')
            return pilot.app.main.styles.background.hex == "#001100"

        await until(pilot, is_repainted)


async def test_layout_and_keys_come_from_the_preferences(example):
    Preferences(hidden=["skills"], keys={"help": "alt+y", "chat.mode": "alt+u"}).save()
    async with open_studio(example) as pilot:
        assert not pilot.app.main.query_one("#skills").display
        await pilot.press("alt+y", "k")
        await until(pilot, "alt+y       Help")
        await pilot.press("escape", "alt+u")
        await until(pilot, "only the best skill")


async def test_broken_preferences_are_reported_and_left_alone(example):
    preferences_path().write_text("theme = ")
    async with open_studio(example) as pilot:
        await until(pilot, lambda: any("preferences.toml" in one.message for one in pilot.app._notifications))
    assert preferences_path().read_text() == "theme = "


async def test_a_misspelt_theme_is_reported(example):
    Preferences(theme="Light").save()
    async with open_studio(example) as pilot:
        await until(
            pilot, lambda: any("did you mean 'light'" in one.message for one in pilot.app._notifications)
        )
        assert pilot.app.theme == "dark"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('primary = "red"\nacent = "blue"', "mine.toml:2: unknown key 'acent'; did you mean 'accent'?"),
        ('\n\nprimary = "reddish"', "mine.toml:3: primary should be a colour"),
        ('dark = "yes"', "mine.toml:1: dark should be true or false"),
        ("primary = #ff0000", "line 1"),
    ],
)
def test_a_bad_theme_names_its_line(example, text, complaint):
    (example / "themes/mine.toml").write_text(text)
    themes, problems = read_themes(example)
    assert "mine" not in themes
    assert complaint in problems[0]


def test_a_theme_saved_on_windows_loads(example):
    (example / "themes/mine.toml").write_bytes(b'\xef\xbb\xbfprimary = "#FF0000"\r\ndark = false\r\n')
    themes, problems = read_themes(example)
    assert (themes["mine"].primary, themes["mine"].dark, problems) == ("#FF0000", False, [])


async def test_keys_typed_straight_after_a_command_reach_its_dialog(example):
    async with open_studio(example) as pilot:
        for key, character in [("ctrl+o", None), *((letter, letter) for letter in "tips"), ("enter", None)]:
            pilot.app.post_message(events.Key(key, character))
        await until(pilot, lambda: pilot.app.state.editing.endswith("local-tips.toml"))
        assert not pilot.app.state.session.turns


async def test_the_footer_shows_only_whole_keys(example):
    async with open_studio(example, size=(47, 24)) as pilot:
        await until(pilot, "^k Menu")
        assert screen_text(pilot.app).splitlines()[-1].rstrip().endswith("^k 4 Panels")


async def test_a_burst_of_keys_keeps_its_order_in_a_text_dialog(example):
    async with open_studio(example) as pilot:
        editing = pilot.app.run_worker(edit_text(pilot.app, "Output", "urgent"))
        await until(pilot, "esc discard")
        keys = [("end", None), *[("backspace", None)] * 6, *((letter, letter) for letter in "routine")]
        for key, character in keys:
            pilot.app.post_message(events.Key(key, character))
        await until(pilot, "routine")
        await pilot.press("ctrl+s")
        assert await editing.wait() == "routine"


async def test_a_remap_refuses_a_second_key_or_a_default_that_another_command_has(example):
    Preferences(keys={"help": "alt+j", "theme": "f1"}).save()
    async with open_studio(example) as pilot:
        for command, key, refusal in (
            ("Quit", "f11", "f11 is the key of 'Step into'"),
            ("Help", "\x7f", "f1 is the key of 'Change theme'"),
        ):
            await burst(pilot, f"\x10Remap\r{command}\r{key}\r")
            await until(pilot, refusal)
        await burst(pilot, "\x10Remap\rChange theme\r\x7f\r")
        await until(pilot, lambda: Preferences.load().keys == {"help": "alt+j"})


async def test_a_search_for_test_finds_the_checks(example):
    async with open_studio(example) as pilot:
        await pilot.press("ctrl+p", *"test")
        await until(pilot, "Test: run the scenarios")
