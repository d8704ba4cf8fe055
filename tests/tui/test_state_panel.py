from tests.runtime.test_state import VERIFY, library
from tests.support.chains import files
from tests.support.screen import open_studio, send
from tests.support.scripted import Scripted
from tests.support.trust import trusted
from tests.tui.test_chat import pane_text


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
