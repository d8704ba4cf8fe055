import asyncio

from studio.models.protocol import Delta
from tests.support.chains import files
from tests.support.lending_desk import VERIFY, library
from tests.support.screen import SIZES, open_studio, pane_text, screen_text, send, until
from tests.support.scripted import Scripted
from tests.support.trust import trusted


async def test_it_shows_the_waiting_request_then_the_value_and_the_task(workspace_of):
    async with open_studio(trusted(workspace_of(library()).root), Scripted(script := {"": ""})) as pilot:
        await send(pilot, "renew my book")
        assert "for member: renew my book" in pane_text(pilot, "state")
        script |= VERIFY
        await send(pilot, "pin 1234")
        shown = pane_text(pilot, "state")
        assert (
            all(text in shown for text in ("until renew", "check", '{"name": "Ada"}'))
            and "waits" not in shown
        )
        pilot.app.state.show(pilot.app.state.session.trace(1))
        pilot.app.main.query_one("#state").redraw()
        await pilot.pause()
        assert "waits" in pane_text(pilot, "state")


async def test_a_workspace_with_no_state_has_no_panel(workspace_of):
    async with open_studio(workspace_of(files()).root) as pilot:
        assert not pilot.app.main.query_one("#state").display


async def test_the_chat_and_the_top_line_follow_the_state(workspace_of):
    finish, reply = asyncio.Event(), "Which card is it? " + "Please look. " * 30

    class Slow(Scripted):
        async def stream(self, request, target, consent):
            yield Delta(reply)
            await finish.wait()
            async for item in super().stream(request, target, consent):
                yield item

    async with open_studio(trusted(workspace_of(library()).root), Slow(script := {"": ""})) as pilot:
        await send(pilot, "renew my book", wait=False)
        await until(pilot, "Which card is it?")  # An internal step would show only the end of its text.
        assert "identify  to obtain member for renewal" in screen_text(pilot.app)
        assert "context no member" in screen_text(pilot.app)
        finish.set()
        await until(pilot, lambda: not pilot.app.state.turn)
        script |= VERIFY
        await send(pilot, "pin 1234")
        assert "context member" in screen_text(pilot.app)
        await send(pilot, "the blue one")
        assert "renewal  as the open task" in screen_text(pilot.app)


async def test_one_key_gives_the_editors_room_away_and_back(workspace_of):
    async with open_studio(workspace_of(files()).root, size=SIZES["medium"]) as pilot:
        chat = pilot.app.main.query_one("#chat")
        before = chat.size
        await pilot.press("alt+2", "alt+h")
        await until(pilot, lambda: chat.size.height > before.height)
        await pilot.press("alt+h")
        await until(pilot, lambda: chat.size == before)


async def test_the_panels_keep_the_last_turn_while_the_next_waits_to_start(workspace_of):
    async with open_studio(workspace_of(files()).root, Scripted()) as pilot:
        await send(pilot, "hello")
        state = pilot.app.state
        shown = state.step
        state.turn = await state.start("again")
        assert state.running_trace is None
        assert state.step is shown
        state.turn = None
