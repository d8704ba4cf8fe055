import asyncio

import pytest
from textual.widgets import Static

from studio.tui.dialogs import Choice, Dialog, ask, pick
from studio.tui.page import Page
from studio.tui.widgets import Row, Rows, styled
from tests.support.random_input import burst
from tests.support.screen import open_studio, screen_text, send, settled, until
from tests.support.scripted import Scripted

ESC = "\x1b[27u"
FILES = {
    "studio.toml": '[models]\nfast = "lab/small, dry-run"\n[agents.desk]\nrouter_llm = "lab/router"',
    "first.toml": 'triggers = ["one"]\nprompt = "One."',
    "second.toml": 'after = "first"\nllm = "lab/large"\nprompt = "Two."',
}


@pytest.fixture
def studio(workspace_of):
    return open_studio(workspace_of(FILES).root, Scripted(), (100, 30))


async def test_a_burst_does_what_slow_typing_would(studio):
    async with studio as pilot:
        app, state = pilot.app, pilot.app.state
        await burst(pilot, "\x0fsecond\r\r")
        assert (state.editing, len(app.screen_stack)) == ("skills/second.toml", 1)
        await burst(pilot, "\x1b[12~x\r\r")
        await until(pilot, lambda: state.editing == "skills/x.toml")
        await burst(pilot, "\x1b3hello\x1b[Dq\x14mode\rsingle\r!")
        await until(pilot, lambda: state.typed == "hellq!o")
        assert (state.options.mode, state.buffers.unsaved()) == ("single", {})
        for key in ("\x1be", "\x1b[13~", "\x1b[19~", "\x1bt"):
            await burst(pilot, key + ESC)
            await until(pilot, lambda: len(app.screen_stack) == 1)


async def test_a_double_click_chooses_once(studio):
    async with studio as pilot:
        await burst(pilot, "\x14")
        await until(pilot, "Channel")
        y = 1 + next(y for y, line in enumerate(screen_text(pilot.app).splitlines()) if "Agent " in line)
        await burst(pilot, f"\x1b[<0;20;{y}M\x1b[<0;20;{y}m" * 2)
        assert [choice.value for choice in pilot.app.screen.choices] == ["desk"]


async def test_a_dialog_closes_once_even_from_under_another(studio):
    async with studio as pilot:
        app = pilot.app
        lower = app.run_worker(pick(app, "Lower", [Choice("a", 1)]))
        await until(pilot, "Lower")
        covered = app.screen
        upper = app.run_worker(ask(app, "Upper"))
        await until(pilot, "Upper")
        covered.dismiss("first")
        covered.dismiss("second")
        assert await lower.wait() == "first"
        await burst(pilot, "kept\r")
        assert (await upper.wait(), len(app.screen_stack)) == ("kept", 1)


class Broken(Static):
    def render(self):
        raise KeyError("drawing")


class FaultyDialog(Dialog):
    def __init__(self, place):
        super().__init__("Faulty")
        self.place = place

    def compose_body(self):
        yield Broken() if self.place == "drawing" else Static()

    def on_mount(self):
        self.endless = self.run_worker(asyncio.Event().wait)
        if self.place == "mount":
            raise KeyError("mount")
        if self.place == "worker":
            self.run_worker(self.fail())
        if self.place == "timer":
            self.set_timer(0.001, self.fail)

    async def fail(self):
        raise KeyError(self.place)


class FaultyPage(Page):
    BINDINGS = [("z", "fail")]

    def action_fail(self):
        raise KeyError("action")


async def test_a_fault_closes_only_its_view_and_ends_its_work(studio):
    async with studio as pilot:
        app = pilot.app

        async def contained(place):
            async with asyncio.timeout(20):
                while not app.faults or len(app.screen_stack) > 1:
                    await asyncio.sleep(0.01)
            await pilot.pause()
            assert f"KeyError: '{place}'" in app.faults[0][1]
            app.faults.clear()

        for place in ("mount", "worker", "timer", "drawing"):
            dialog = FaultyDialog(place)
            app.call_later(app.push_screen, dialog)
            await contained(place)
            assert dialog.endless.is_cancelled
        await app.run_worker(FaultyPage.open(app.state)).wait()
        await burst(pilot, "я")  # The key of z on a Russian keyboard.
        await contained("action")
        assert not app.is_screen_installed("FaultyPage")
        app.main.query_one("Composer").call_later(lambda: {}["pane"])
        await contained("pane")
        app.main.query_one("#chat").mount(broken := Broken())
        await contained("drawing")
        assert not broken.display
        await broken.remove()
        await send(pilot, "one")
        assert app.state.session.turns[0].status == "ok"


async def test_a_list_with_no_size_yet_can_be_paged(studio):
    async with studio as pilot:
        rows = Rows()
        rows.display = False
        await pilot.app.main.mount(rows)
        rows.show([Row(styled("one")), Row(styled("two"))])
        rows.highlighted = 1
        assert await pilot.app.run_worker(rows.run_action("page_up")).wait() is None
        assert rows.highlighted == 1


async def test_a_forks_model_is_listed_and_ends_with_the_fork(studio):
    async with studio as pilot:
        state = pilot.app.state
        await send(pilot, "one")
        await burst(pilot, "\x1bksecond\r")
        assert {"fast", "lab/small", "lab/router", "lab/large"} <= {
            item.value for item in pilot.app.screen.choices
        }
        await burst(pilot, "lab/small\r")
        await until(
            pilot, lambda: state.session.header.forked_from and state.session.turns and not state.turn
        )
        assert state.session.latest.started.options.llm == "lab/small"
        await burst(pilot, "\x0c")
        assert (state.session.turns, state.options.llm) == ([], None)
        await burst(pilot, "\x14model\rfast\r\x0c")
        assert state.options.llm == "fast"


async def test_a_long_list_says_that_it_is_cut_and_still_takes_a_typed_name(studio):
    async with studio as pilot:
        choices = [Choice(f"name-{number}", number) for number in range(250)]
        picking = pilot.app.run_worker(pick(pilot.app, "Many", choices, free_text=True))
        await until(pilot, "name-0")
        await burst(pilot, "name")
        rows = pilot.app.screen.list
        await until(pilot, lambda: rows.rows[-1].text.plain.startswith("… and 51 more"))
        rows.highlighted = len(rows.rows) - 2
        await burst(pilot, "\r")
        assert (await picking.wait()).value == "name"


async def test_the_chat_stays_at_its_end_when_it_gets_shorter_unless_the_reader_has_left_it(workspace_of):
    reply = "\n".join(f"line {number}" for number in range(40))
    async with open_studio(workspace_of(FILES).root, Scripted({"first": reply}), (80, 24)) as pilot:
        await send(pilot, "one")
        await pilot.press("ctrl+j", "ctrl+j", "ctrl+j")  # The input grows.
        await settled(pilot)
        assert "line 39" in screen_text(pilot.app)
        await pilot.press("pageup", "ctrl+j")
        await settled(pilot)
        assert "line 39" not in screen_text(pilot.app)
