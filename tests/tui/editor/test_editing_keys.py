import pytest
from hypothesis import given, strategies as st
from textual.geometry import Offset

from studio.tui.editor import line_edits
from studio.tui.editor.api import editor_of
from studio.tui.editor.document import EditorDocument
from studio.tui.editor.wrapping import IndentedWrapping
from tests.support.random_input import burst
from tests.support.screen import SIZES, open_studio, pane_text, screen_text, settled, until

LONG = "    " + "many words " * 12
FILES = {
    "faq.toml": f'route = "fallback"\nprompt = """\n{LONG}\nTea or tea?\n"""\n',
    "more/zebra.toml": 'triggers = "zebra"\nprompt = "Stripes."\n',
}
LINES = st.lists(st.text(" ab中", max_size=60), min_size=1, max_size=4)


@given(LINES)
def test_an_edit_of_lines_is_undone_by_its_opposite(lines):
    assert line_edits.outdented(line_edits.indented(lines)) == lines
    assert line_edits.comment_toggled(line_edits.comment_toggled(lines)) == lines


@given(LINES, st.integers(20, 40))
def test_a_click_on_a_wrapped_row_lands_where_the_cursor_is_drawn(lines, width):
    wrapped = IndentedWrapping(EditorDocument("a.md", "\n".join(lines)), width)
    for row, line in enumerate(lines):
        for column in range(len(line)):
            offset = wrapped.location_to_offset((row, column))
            assert wrapped.offset_to_location(Offset(*offset)) == (row, column)


async def test_wrapping_indenting_replacing_and_deleting_a_line(workspace_of):
    async with open_studio(workspace_of(FILES).root, size=SIZES["narrow"]) as pilot:
        area = editor_of(pilot.app.state).area
        pilot.app.state.open_file("skills/faq.toml", 3, len(LONG) + 1)
        await until(pilot, lambda: screen_text(pilot.app).count("words") == 12)
        rows = [row for row in pane_text(pilot, "editor").split("\n") if "words" in row]
        assert len(rows) > 1 and {len(row) - len(row.lstrip("│3 ")) for row in rows} == {8}
        await burst(pilot, "\x15\x1b[B\t")
        assert area.text.split("\n")[2:4] == ["", "    Tea or tea?"]
        await burst(pilot, "\x1b[Z\x0bertea\r\\1\r")
        assert area.text.split("\n")[3] == "Tea or \\1?"
        await burst(pilot, "\x1b[27u\x1a\x1b[H\x0ber\x15tea\r\x15coffee\t\r")
        await until(pilot, "Tea or coffee?")


async def test_search_finds_unsaved_text_and_a_group_folds(workspace_of):
    async with open_studio(workspace_of(FILES).root, size=SIZES["medium"]) as pilot:
        state = pilot.app.state
        state.open_file("skills/more/zebra.toml", 2, 11)
        await burst(pilot, "Okapi \x0ffaq\r\x0b/OKAPI\r")
        assert (state.editing, editor_of(state).area.cursor_location) == ("skills/more/zebra.toml", (1, 10))
        await burst(pilot, "\x0b1\x1b[Dd")
        await until(pilot, "more ▸ 1")
        assert "zebra" not in pane_text(pilot, "skills") and "Delete" not in screen_text(pilot.app)
        await burst(pilot, "\x1b[A\x1b[B\x1b[C")
        await until(pilot, lambda: "zebra" in pane_text(pilot, "skills"))


async def test_fix_all_mends_slips_and_leaves_decisions(workspace_of):
    text = 'tools = ["xyzzy"]\nrout = “fallback”\nreply = True\npromt = "Hi."\n'
    async with open_studio(workspace_of({"faq.toml": text}).root) as pilot:
        await burst(pilot, "\x0bem")
        await until(pilot, "left for you to decide")
        mended = 'tools = ["xyzzy"]\nroute = "fallback"\nreply = true\nprompt = "Hi."\n'
        assert editor_of(pilot.app.state).area.text == mended


async def test_a_provider_and_a_join_are_made_by_answering_questions(workspace_of):
    steps = {"faq.toml": FILES["faq.toml"], "a.toml": 'after = "faq"', "b.toml": 'after = "faq"'}
    async with open_studio(workspace_of(steps).root) as pilot:
        state = pilot.app.state
        for keys, shown in (
            ("\x0eprovider\rlab\r", "Address of lab"),
            ("127.0.0.1:9\r", "Type an address such as"),
            ("\x15http://127.0.0.1:9/v1\r", "A model of lab"),
            ("small\r", "model small"),
            ("\x0echain\r", "Run after"),
            ("b\r", "b and a"),
            ("\x1b[B\rboth\r", "○─╯ both"),
        ):
            await burst(pilot, keys)
            await until(pilot, shown)
        assert state.library.config.providers["lab"].api_base == "http://127.0.0.1:9/v1"


async def test_rows_that_were_kept_match_rows_drawn_afresh(workspace_of):
    async with open_studio(workspace_of(FILES).root, size=SIZES["narrow"]) as pilot:
        await settled(pilot)
        for typed in ("\x0ffaq\r", (60, 24), "\x1b[B\x1b[F\x7f\x7f\x7f", SIZES["medium"], "\x1a\r"):
            await burst(pilot, typed)
            await settled(pilot)
            kept = pilot.app.export_screenshot()
            editor_of(pilot.app.state).area.redraw()
            await pilot.pause()
            assert pilot.app.export_screenshot() == kept


@pytest.mark.parametrize(
    ("line", "path", "indent"),
    [
        ("    if tag == '#':  # why", "tools.py", " " * 8),
        ("\tif ready:", "tools.py", "\t\t"),
        ("    total = 1  # as follows:", "tools.py", " " * 4),
        ("Do as follows:", "faq.toml", ""),
    ],
)
def test_only_a_python_block_deepens_the_indent(line, path, indent):
    assert line_edits.next_indent(line, path) == indent


async def test_enter_indents_a_python_block(workspace_of):
    async with open_studio(workspace_of(FILES | {"tools.py": ""}).root) as pilot:
        pilot.app.state.open_file("skills/tools.py")
        await burst(pilot, "def one():\rreturn 1")
        assert editor_of(pilot.app.state).area.text == "def one():\n    return 1"
