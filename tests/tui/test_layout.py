import re

from hypothesis import given, strategies as st

from studio.tui.editor.api import editor_of
from studio.tui.layout import AREAS, arrange, share_rows
from studio.tui.preferences import Preferences
from tests.support.chains import files
from tests.support.random_input import burst
from tests.support.screen import SIZES, open_studio, pane_text, screen_text, send, until
from tests.support.scripted import Scripted

DESK = files(
    lookup={"after": "start", "llm": "best"},
    policy={"after": "start", "when": {"previous_output_contains": "hello"}},
    draft={"after": ["lookup", "policy"]},
    polish={"after": "draft", "reply": True, "prompt": "First: {{steps.start}}"},
)


@given(st.lists(st.integers(0, 60), min_size=2, max_size=6), st.integers(0, 70))
def test_rows_are_all_shared_out_and_nobody_goes_short_while_there_are_enough(needs, total):
    heights = share_rows(needs, total, first=[1, 0])
    assert sum(heights) == total
    if sum(max(need, 3) for need in needs) <= total:
        assert all(height >= need for height, need in zip(heights, needs, strict=True))


@given(
    st.integers(10, 300),
    st.sampled_from(AREAS),
    st.booleans(),
    st.integers(-500, 500),
    st.integers(-500, 500),
)
def test_the_focused_area_is_shown_whatever_the_preferences(width, area, is_writing, one, other):
    preferences = Preferences(hidden=list(AREAS), editor_share=one, skills_width=one, panels_extra=other)
    plan = arrange((width, 40), preferences, area, is_writing=is_writing, has_turn=True)
    assert area in plan.shown and plan.skills_width + plan.panels_width < width


async def test_a_paused_chain_is_all_on_screen_and_its_first_output_can_still_be_edited(workspace_of):
    models = Scripted({"lookup": "**Found** it"}, cost=0.0123)
    async with open_studio(workspace_of(DESK).root, models, SIZES["medium"]) as pilot:
        await burst(pilot, "\x0fpolicy\r")
        await until(pilot, "○─╯ draft")
        assert all(text in pane_text(pilot, "chain") for text in ("best", 'if "hello"', "polish ↩ reply"))
        await burst(pilot, "\x0bbpolish\r")
        await send(pilot, "go", wait=False)
        await until(pilot, lambda: re.search("‖ polish +cheap", screen_text(pilot.app)))
        assert (
            len(re.findall(r"✓ \w+ +(cheap|best) +100→20 \$0.0123 +[\d.]+m?s", pane_text(pilot, "models")))
            == 4
        )
        await until(pilot, "✓─╯ draft")
        await until(pilot, "✓ lookup ▸ Found it")
        await burst(pilot, "\r")
        await until(pilot, "First: start says hello")
        await burst(pilot, "\x1b[D" * 4, "e\x01changed\x13")
        await until(pilot, "Run the later steps again?")
        await burst(pilot, "n\x1b[27uc")
        await until(pilot, lambda: pilot.app.state.turn is None)
        assert models.requests[-1].messages[0].content == "First: changed"


async def test_a_dragged_border_stays_where_it_was_dropped(workspace_of):
    async with open_studio(workspace_of(DESK).root, size=(160, 45)) as pilot:
        editor = pilot.app.main.query_one("#editor")

        async def drag(x, y, right, down):
            end = f"{x + right + 1};{y + down + 1}"
            await burst(pilot, f"\x1b[<0;{x + 1};{y + 1}M")
            await pilot.pause()
            await burst(pilot, f"\x1b[<32;{end}M\x1b[<0;{end}m")
            await pilot.pause()

        before = editor.region
        await drag(before.x, 5, 7, 0)
        await drag(before.right, 5, -9, 0)
        await drag(70, before.bottom, 0, 6)
        wanted = (before.x + 7, before.right - 9, before.bottom + 6)
        await until(pilot, lambda: (editor.region.x, editor.region.right, editor.region.bottom) == wanted)
        await until(pilot, lambda: Preferences.load().panels_extra == 9)


async def test_a_restart_comes_back_to_the_file_the_conversation_and_the_breakpoints(workspace_of):
    root = workspace_of(DESK).root
    async with open_studio(root, Scripted()) as pilot:
        await send(pilot, "remember me")
        await burst(pilot, "\x0bbdraft\r\x0fpolicy\r\x1b[B\x1b[C")
    async with open_studio(root, Scripted()) as pilot:
        await until(pilot, "❯ remember me")
        await until(pilot, "Will pause before draft")
        editor = editor_of(pilot.app.state)
        assert (editor.path, editor.area.cursor_location) == ("skills/policy.toml", (1, 1))
    for path in (root / "skills/policy.toml", *root.glob("sessions/*.jsonl")):
        path.unlink()
    async with open_studio(root) as pilot:
        assert not pilot.app.state.session.turns and not pilot.app._notifications
