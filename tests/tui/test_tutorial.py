"""The tour in docs/screen.md, typed as the bytes that any terminal sends."""

import re

from studio.tui.commands import COMMANDS, GROUPS
from tests.support.files import ROOT
from tests.support.random_input import burst
from tests.support.screen import SIZES, open_studio, until
from tests.support.scripted import Scripted, calls
from tests.support.trust import trusted

KEYS = {"↓": "\x1b[B", "←": "\x1b[D", "⇥": "\x1b[F", "⏎": "\r", "␛": "\x1b[27u"}
TOUR = [
    # What is typed, where ^k is ctrl+k, and what the screen then shows.
    ("↓↓⏎", "maintenance says hello"),
    ("^k4⏎", "tab section"),
    ("␛^k3^lThe radiators are stone cold^kwmaint", "no trigger matched"),
    ("^g", "xample"),
    ("e", lambda state: "radiators are stone cold" in state.library.text("skills/guest/maintenance.toml")),
    ("^u^n⏎cake⏎", "cake.toml"),
    ('↓↓↓↓⇥←"notify_hots"', "did you mean"),
    ("^km⏎", "No problems"),
    ("↓↓↓^kelAsk the host with notify_host.^s^k3Can you order a cake?⏎", "Ordered."),
    ("^kst", "redact"),
    ("⏎", "with its recording"),
    ("^kk", "✓ cake"),
    ("^k2 Be brief.^kk", "✗ prompt"),
    ("^kfv", "Back to the saved file"),
    ("^k3^l^t⏎admin⏎^kbanalysis⏎↓⏎", "Paused before analysis"),
    ('e⏎^a{"severity": "routine"}^sn', "Paused before schedule"),
    ("c", "summary says hello"),
    ("^kbanalysis⏎^ksfsummary⏎dry-run⏎", "This is a fork"),
    ("^ksd", "≠"),
    ("␛^l^t⏎concierge⏎^kpp", "p Publish"),
    ("p", "Published "),
    ("^kcv^k2 A cake costs 20.^s", "lacks 1 changed"),
    ("^k3Can you order a cake?⏎", "Ordered."),
    ("^kpr", "cake: not published"),
]


def test_the_manual_names_only_keys_that_any_keyboard_has():
    paths = {command.menu for command in COMMANDS.values()} | GROUPS.keys()
    for page in {ROOT / "README.md", *(ROOT / "docs").glob("*.md")} - {ROOT / "docs/keys.md"}:
        text = page.read_text()
        assert not re.findall(r"`(?:alt\+\w|[fF]\d\d?|ctrl\+p)`", text), page.name
        assert set(re.findall(r"`ctrl\+k ([^`]+)`", text)) <= paths, page.name


async def test_the_tour(example, encoder):
    models = Scripted(
        {"cake": [calls("notify_host", text="A cake"), "Ordered."], "triage": '{"severity": "urgent"}'}
    )
    async with open_studio(trusted(example), models, SIZES["medium"]) as pilot:
        state = pilot.app.state
        for keys, shown in TOUR:
            typed = re.sub(r"\^(\w)", lambda key: chr(ord(key[1]) - 96), keys)
            await burst(pilot, typed.translate(str.maketrans(KEYS)))
            await until(pilot, shown if isinstance(shown, str) else lambda shown=shown: shown(state))
            await until(pilot, lambda: not state.turn or state.debugger.pause)
            pilot.app.clear_notifications()
