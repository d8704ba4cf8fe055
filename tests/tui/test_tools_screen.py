import json

import pytest

from studio.tui.app import StudioApp
from studio.tui.tools.tool_list import ToolList
from tests.support.files import write_files
from tests.support.peers import awkward, free_port, is_alive, serving
from tests.support.random_input import burst
from tests.support.screen import SIZES, open_studio, pane_text, screen_text, send, settled, started, until
from tests.support.scripted import Scripted, calls
from tests.support.shop_api import shop
from tests.support.tracker import Tracker, browse
from tests.support.trust import trusted

CONFIG = """
agents.desk.tools = ["refund", "echo", "status"]
senders.maria.context = { stay = "B-7" }
tools.refund.handler = "tools:refund"
tools.status = { description = "Look up a [/bold] task.", returns = { state = "list[int]" } }
tools.earnings.handler = "tools:misspelt"
"""
TOOLS = '''
    from pathlib import Path

    (LOADED := Path(__file__).parent.parent / "loaded").touch()

    def refund(amount: int, ctx, reason: str = "none"):
        """Pay a guest back, to the card that they booked with."""
        LOADED.write_text("refunded")
        return {"refunded": amount, "stay": ctx.context.get("stay")}
'''


@pytest.fixture
def root(tmp_path):
    files = {"tools.py": TOOLS, "money.toml": 'route = "fallback"\ntools = ["refund", "earnings"]'}
    write_files(tmp_path, files | {"studio.toml": CONFIG + awkward(tools=["echo", "pid", "die"])})
    return trusted(tmp_path)


async def open_tools(pilot):
    await pilot.press("alt+t")
    await until(pilot, "Not in use")


async def on(pilot, name, key=None, shown=None):
    rows = pilot.app.screen.query_one(ToolList)
    rows.highlighted = next(at for at, row in enumerate(rows.rows) if row.value and row.value.name == name)
    await pilot.pause()
    await pilot.press(*filter(None, [key]))
    if shown:
        await until(pilot, shown)


async def fill(pilot, text, shown):
    await until(pilot, lambda: pilot.app.screen.query("TextArea"))
    pilot.app.screen.query_one("TextArea").text = text
    await pilot.press("ctrl+s")
    await until(pilot, shown)


async def test_looking_runs_nothing_and_a_run_by_hand_is_checked_and_has_the_chats_context(root):
    async with open_studio(root) as pilot:
        pilot.app.state.choose(sender="maria")
        await open_tools(pilot)
        assert all(
            fact in screen_text(pilot.app) for fact in ("Pay a guest back", "amount  int", "○ stopped")
        )
        await on(pilot, "status", shown="Look up a [/bold] task.")
        assert not (root / "loaded").exists()

        await on(pilot, "refund", "enter", "runs the real tool")
        await fill(pilot, '{"amount": "ten"}', "is not of type 'integer'")
        await fill(pilot, '{"amount": 10}', '"stay": "B-7"')

        await on(pilot, "earnings", "l", "unknown function 'misspelt'")
        assert not pilot.app.state.session.turns


async def test_a_fixture_answers_in_the_chat_until_it_is_dropped(root):
    models = Scripted({"money": [calls("refund", amount=5), lambda request: request.messages[-1].content]})
    write_files(root, {"money.toml": 'route = "fallback"\ntools = "refund"'})
    async with open_studio(root, models) as pilot:
        await open_tools(pilot)
        await on(pilot, "refund", "f")
        await fill(pilot, "card declined", "◆ fixture")
        await pilot.press("escape")
        await until(pilot, "◆ 1 fixture")
        await send(pilot, "my money back")
        assert (pilot.app.state.session.turns[0].reply, (root / "loaded").read_text()) == (
            "card declined",
            "",
        )

        pilot.app.state.session.approved.add("refund")
        await open_tools(pilot)
        await on(pilot, "refund", "x", "asks before each call")
        assert not pilot.app.state.session.fixtures


async def test_a_fixture_outlasts_its_chat_and_can_be_kept_as_returns(root):
    async with open_studio(root) as pilot:
        state, first = pilot.app.state, pilot.app.state.session
        await open_tools(pilot)
        await on(pilot, "echo", "f")
        await fill(pilot, '{"said": [1, 2]}', "◆ fixture")
        await pilot.press("escape", "ctrl+l")
        await until(pilot, lambda: state.session is not first)
        await open_tools(pilot)
        await on(pilot, "echo", "k", "Saved as the `returns`")
        assert state.workspace.library().config.tools["echo"].returns == {"said": [1, 2]}
        assert not state.session.fixtures


async def test_a_kept_fixture_replaces_a_handler_only_if_the_author_agrees(root):
    write_files(root, {"tools.py": TOOLS.replace('str = "none"', "str | None = None")})
    async with open_studio(trusted(root)) as pilot:
        state = pilot.app.state
        state.session.fixtures["refund"] = '{"card": null}'
        await open_tools(pilot)
        await on(pilot, "refund", "k", "Replace the handler?")
        await pilot.press("n")
        await settled(pilot)
        assert state.workspace.library().config.tools["refund"].handler

        await on(pilot, "refund", "k", "Replace the handler?")
        await pilot.press("y")
        await until(pilot, "Saved as the `returns`")
        kept = state.workspace.library().config.tools["refund"]
    assert (kept.handler, kept.returns) == (None, '{"card": null}')
    assert kept.description.startswith("Pay a guest back")
    assert list(kept.parameters["properties"]) == ["amount", "reason"]


async def test_a_server_is_browsed_added_to_and_seen_to_die(root):
    async with open_studio(root) as pilot:
        await open_tools(pilot)
        await on(pilot, "awkward", "enter", "3 tools listed of 8 offered")
        await on(pilot, "picture", "a", "MCP server awkward")
        assert '"die", "picture"]' in (root / "skills" / "studio.toml").read_text()

        await on(pilot, "die", "r")
        await fill(pilot, "{}", "✗ failed")
        await on(pilot, "awkward", "v", "out of cheese")
        await pilot.press("escape")

        await on(pilot, "pid", "r")
        await fill(pilot, "{}", "✓ ok")
        pid = pilot.app.screen.view_model.runs["pid"].result
        assert is_alive(pid)
    assert not is_alive(pid)


async def test_edit_goes_to_the_handler(root):
    async with open_studio(root) as pilot:
        await open_tools(pilot)
        await on(pilot, "refund", "e", "def refund(")


def test_picture(root, snap_compare):
    async def prepare(pilot):
        (await started(pilot)).session.fixtures["echo"] = "canned"
        await open_tools(pilot)
        await on(pilot, "awkward", "l", "8 offered")
        await on(pilot, "refund", "r")
        await fill(pilot, '{"amount": 10}', "✓ ok")
        await settled(pilot)

    assert snap_compare(StudioApp(root), terminal_size=SIZES["medium"], run_before=prepare)


async def test_keys_typed_straight_after_run_reach_the_arguments(root):
    async with open_studio(root) as pilot:
        await open_tools(pilot)
        await on(pilot, "refund")
        await burst(pilot, "r7e0")  # On the page, e would open the editor.
        assert '"amount": 7e0' in pilot.app.screen.query_one("TextArea").text


async def test_the_panel_gives_a_tools_name_its_room(root):
    write_files(root, {"money.toml": 'route = "fallback"\ntools = "refund_the_guest"'})
    config = 'agents.desk.tools = ["refund_the_guest"]\ntools.refund_the_guest.handler = "tools:refund"'
    write_files(root, {"studio.toml": config})
    async with open_studio(trusted(root), Scripted(), SIZES["medium"]) as pilot:
        await send(pilot, "my money back")
        assert all(
            text in pane_text(pilot, "tools")
            for text in ("refund_the_guest", "via routed skill, needs approval")
        )


async def test_tools_in_use_come_first_and_nostrs_only_where_they_are_used(tmp_path):
    config = 'agents.desk.tools = ["memory_save", "b"]\ntools.a.returns = 1\ntools.b.returns = 1\n'
    write_files(tmp_path, {"studio.toml": config, "money.toml": 'route = "fallback"'})
    async with open_studio(tmp_path) as pilot:
        await open_tools(pilot)
        names = [row.value.name for row in pilot.app.screen.query_one(ToolList).rows if row.value]
        assert names[:3] == ["b", "memory_save", "a"] and "nostr" not in screen_text(pilot.app)


async def test_an_api_is_added_and_its_operation_is_picked_and_run(root):
    (root / "shop.json").write_text(json.dumps(shop().openapi()))
    async with serving(shop()) as address, open_studio(root) as pilot:
        await open_tools(pilot)
        for typed, key, shown in (
            ("", "n", "Add an API"),
            ("shop.json", "enter", "Where is it served?"),
            (address, "enter", "Add an operation of shop"),
            ("get_order", "enter", "Added get_order. Add another"),
            ("", "escape", "API shop"),
        ):
            await burst(pilot, typed)
            await pilot.press(key)
            await until(pilot, shown)
        await until(pilot, lambda: "get_order" in pilot.app.screen.view_model.entries)
        await on(pilot, "get_order", None, "GET /orders/{order}")
        await pilot.press("r")
        await fill(pilot, '{"order": "A-2"}', "shipped")


async def test_signing_in_and_out(tmp_path, monkeypatch):
    tracker = Tracker(free_port())
    write_files(
        tmp_path, {"studio.toml": f'mcp.tracker.url = "{tracker.url}"', "a.toml": 'route = "fallback"'}
    )
    async with serving(tracker, tracker.port), open_studio(trusted(tmp_path)) as pilot:
        monkeypatch.setattr(pilot.app, "open_url", browse)
        await open_tools(pilot)
        await on(pilot, "tracker", "i", "find_issue")
        await on(pilot, "tracker", "o", "Signed out of tracker.")
        assert tracker.issued and not tracker.access
