import threading

import pytest

from studio.tui.app import StudioApp
from studio.tui.editor.api import change_file
from tests.support.loopback import STALL
from tests.support.random_input import burst
from tests.support.screen import (
    SIZES,
    open_studio,
    screen_text,
    send,
    settled,
    started,
    stop_the_clock,
    until,
)
from tests.support.trust import trusted


async def test_chat_save_break_open_and_mend(lab):
    async with open_studio(trusted(lab.root)) as pilot:
        state = pilot.app.state
        await send(pilot, "Ana says the sink is leaking: ana@home.example")
        await pilot.press("alt+s")
        await until(pilot, "ana@home.example → person1@example.com")
        assert not (lab.root / "skills" / "checks").exists()
        await pilot.press("down", "down", *"Ana", "enter")
        await until(pilot, "Saved skills/checks/repair.toml")
        assert 'message = "Redacted2 says the sink is leaking: person1@example.com"' in lab.read(
            "checks/repair.toml"
        )
        lab.server.requests.clear()

        change_file(state, "skills/repair.toml", lambda text: text.replace("Log the", "[/b] the"), save=False)
        await pilot.press("f8")
        await until(pilot, "+ [/b] the fault.")
        assert "✓ route → ✗ prompt" in screen_text(pilot.app)
        await pilot.press("d")
        await until(pilot, lambda: state.rewound is not None)
        assert state.session.turns[0].message.startswith("Redacted2")

        state.buffers.revert("skills/repair.toml")
        await pilot.press("f8")
        await until(pilot, "✓ 1 passed")
        assert lab.server.requests == []


async def test_recording_asks_first_and_a_broken_file_opens_in_the_editor(lab):
    lab.scenario()
    lab.scenario("[[turns]]\n\nmessage = ", "slip")
    async with open_studio(trusted(lab.root)) as pilot:
        await pilot.press("f8")
        await until(pilot, "0 passed, 2 errors")
        await pilot.press("r")
        await until(pilot, "about 2 model calls")
        assert lab.server.requests == []
        await pilot.press("y")
        await until(pilot, "1 passed, 1 error")
        assert lab.read("checks/recordings/leak.json")
        await pilot.press("end", "enter")
        await until(pilot, lambda: pilot.app.state.editing == "skills/checks/slip.toml")


async def test_a_stopped_comparison_keeps_its_results_and_opens_a_loss(lab, monkeypatch):
    stalled = threading.Event()
    lab.scenario(lab.BOTH, "both")
    lab.server.answer(
        lambda request: stalled.set() or STALL if "hours" in request.tools else lab.obliging(request)
    )
    async with open_studio(trusted(lab.root)) as pilot:
        await pilot.press("f8")
        await until(pilot, "1 error")
        await pilot.press("c")
        await until(pilot, "2 runs, about")
        await pilot.press("enter")
        await until(pilot, "1 of 2 runs")
        await until(pilot, stalled.is_set)
        await pilot.press("escape")
        await until(pilot, "stopped after 1 of 2 runs")
        await pilot.press("x")
        await until(pilot, "comparison.csv")
        await pilot.press("enter")
        await until(pilot, "Wrote comparison.csv")
        assert "multi-intent,single,0,1" in (lab.root / "comparison.csv").read_text()
        (home := lab.root / "home").mkdir()
        for variable in ("HOME", "USERPROFILE"):
            monkeypatch.setenv(variable, str(home))
        await burst(pilot, "x~/c.json\r")
        await until(pilot, (home / "c.json").exists)
        await pilot.press("v")
        await until(pilot, "✗ single")
        await pilot.press("escape")
        await pilot.press("enter")
        await until(pilot, lambda: pilot.app.state.session.turns)
        assert pilot.app.state.session.turns[0].skills == ("repair",)


@pytest.fixture
def picture(recorded, snap_compare, monkeypatch):
    stop_the_clock(monkeypatch)
    recorded.scenario(recorded.BOTH, "both")
    recorded.scenario('llm = "dry-run"\ncontext.stay = false\n[[turns]]\nmessage = "checkout?"', "route-only")
    recorded.test("--record", "both")

    def matches(act):
        async def prepare(pilot):
            await started(pilot)
            await act(pilot)
            await pilot.pause()

        return snap_compare(
            StudioApp(trusted(recorded.root)), terminal_size=SIZES["medium"], run_before=prepare
        )

    return matches


def test_a_failure(recorded, picture):
    async def act(pilot):
        await pilot.press("f8")
        await until(pilot, "2 passed, 1 failed")
        await pilot.press(*["down"] * 4)
        await settled(pilot)

    recorded.edit(
        "times.toml", "Give the hours.", "Give the hours, and remind the guest to leave the keys in the box."
    )
    assert picture(act)


def test_a_comparison(picture):
    async def act(pilot):
        await pilot.press("f8")
        await until(pilot, "3 passed")
        await pilot.press("c")
        await until(pilot, "6 runs")
        await pilot.press("enter")
        await until(pilot, "6 of 6 runs")
        await pilot.press("down", "down")
        await settled(pilot)

    assert picture(act)


def test_saving(picture):
    async def act(pilot):
        await send(pilot, "The sink is leaking; ring 07700 900123")
        await pilot.press("alt+s")
        await until(pilot, "Passes offline")
        pilot.app.screen.styles.background = "#000000"  # The panes behind are not this picture's subject.

    assert picture(act)


async def test_a_second_run_shows_that_it_ran(lab):
    lab.scenario('llm = "dry-run"\ncontext.stay = false\n[[turns]]\nmessage = "Hello"\nexpect.status = "ok"')
    async with open_studio(trusted(lab.root)) as pilot:
        await pilot.press("f8")
        await until(pilot, "✓ 1 passed")
        assert "run 2" not in screen_text(pilot.app)
        await pilot.press("t")
        await until(pilot, "offline, run 2")
