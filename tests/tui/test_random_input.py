from textual.events import Key

from benchmarks import random_input
from studio.tui.commands import COMMANDS
from tests.support.random_input import burst, bursts, run_command
from tests.support.screen import open_studio
from tests.support.scripted import Scripted

SMALL = [(80, 24), (60, 16), (12, 4)]  # Drawing takes most of the time.


def press_binding(command):
    return [Key(command.key.split(",")[0] or f"none:{command.id}", None)]


async def test_random_input_to_every_command_causes_no_fault(example, monkeypatch):
    """`python -m benchmarks.random_input` is the long form, on a real terminal."""
    monkeypatch.setenv("VISUAL", "true")
    async with open_studio(example, Scripted(), SMALL[0]) as pilot:
        for _, events in zip(range(len(COMMANDS)), bursts(1, SMALL, press_binding), strict=False):
            await burst(pilot, *events)
            assert not pilot.app.faults, f"{events!r}\n{pilot.app.faults[0][1]}"
        assert pilot.app.is_running
        assert len(pilot.app.main.query("Pane")) == 8


def test_the_long_form_goes_on_after_quit_and_counts_no_fault(monkeypatch):
    quitting = run_command(COMMANDS["quit"])
    monkeypatch.setattr(random_input, "bursts", lambda seed: [quitting, ["a"]])
    monkeypatch.setattr(random_input, "_EVENTS_BETWEEN_CHECKS", 1)

    assert random_input.run(1, events=2)[:2] == (2, [])
