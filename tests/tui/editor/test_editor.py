import errno
import os
import sys
from contextlib import nullcontext

import pytest
from textual import events

from studio.library.toml.edit import append_line
from studio.system.storage import state_folder
from studio.tui.editor.api import change_file, editor_of, show_notes
from studio.tui.editor.highlighting import Highlighter
from studio.tui.widgets import note
from tests.support.files import write_files
from tests.support.screen import open_studio, screen_text, send, until
from tests.support.scripted import Scripted

FAQ = "skills/faq.toml"
FILES = {
    "studio.toml": '[agents.desk]\ntools = ["report_issue"]\n\n[tools.report_issue]\nreturns = "ok"\n',
    "faq.toml": 'triggers = "wifi"\ninclude = "tone"\n',
    "follow.toml": 'after = "faq"\n',
    "fragments/tone.md": "Be kind.\n",
}


@pytest.fixture
def root(tmp_path):
    write_files(tmp_path, FILES)
    return tmp_path


def burst(pilot, *keys):
    """Keys that arrive together, as over a slow link. A longer item is a key's name."""
    for key in keys:
        pilot.app.post_message(events.Key(key, key if len(key) == 1 else None))


async def at_end_of(pilot, path=FAQ):
    pilot.app.state.open_file(path)
    area = editor_of(pilot.app.state).area
    area.move_cursor(area.document.end)
    await pilot.pause()
    return area


async def answer(pilot, title, text=None):
    await until(pilot, title)
    if text is not None:
        pilot.app.screen.query_one("Input").value = text
    await pilot.pause()
    await pilot.press("enter")


async def test_a_new_user_makes_a_skill_mends_a_tool_and_reaches_it(root):
    async with open_studio(root, Scripted()) as pilot:
        await until(pilot, "^n New")
        await pilot.press("ctrl+n")
        await answer(pilot, "Always-on skill")
        await answer(pilot, "Its name", "faq")
        await answer(pilot, "is the name of skills/faq.toml", "pets")
        await until(pilot, "─ pets.toml")
        editor_of(pilot.app.state).area.move_cursor((3, len("tools = [")))
        burst(pilot, *'"report_isue"')
        await until(pilot, "^k m quick fix Change to 'report_issue'")
        assert "4✗ tools" in screen_text(pilot.app)
        assert "last good version" in screen_text(pilot.app)
        await pilot.press("alt+m")
        await answer(pilot, "Remove 'report_isue'")
        await until(pilot, "No problems")
        await send(pilot, "Are pets allowed?")
        assert pilot.app.state.trace.first_step.started.plan.tools == ("report_issue",)
        assert "▸pets" in screen_text(pilot.app)
        assert "report_issue" not in (root / "skills/pets.toml").read_text()
        await pilot.press("ctrl+s")
        await until(pilot, lambda: 'tools = ["report_issue"]' in (root / "skills/pets.toml").read_text())


async def test_completion_writes_a_key_then_its_value_and_keys_keep_their_order(root):
    async with open_studio(root) as pilot:
        area = await at_end_of(pilot)
        burst(pilot, *"toox", "backspace", "l")
        await until(pilot, "Tools it asks for")
        burst(pilot, "tab", "r", "e", "p", "enter", "]", "enter", *"# x", "ctrl+s")
        expected = FILES["faq.toml"] + 'tools = ["report_issue"]\n# x'
        await until(pilot, lambda: (root / FAQ).read_text() == expected)
        assert not area.popup.display


async def test_moving_between_files_keeps_each_ones_text_and_undo(root):
    async with open_studio(root) as pilot:
        area, state = await at_end_of(pilot), pilot.app.state
        await pilot.press("#", "up", "end", "left", "f12")
        await until(pilot, "─ tone.md")
        await pilot.press("alt+u")
        await answer(pilot, "1 usage of tone")
        await until(pilot, "─ faq.toml ● unsaved")
        await pilot.press("ctrl+z")
        assert area.text == FILES["faq.toml"]
        assert not state.workspace.draft.unsaved
        await pilot.press("ctrl+o")
        await answer(pilot, "─ Open", "stdo")
        await until(pilot, "─ studio.toml")
        await pilot.press("ctrl+f")
        burst(pilot, *"REPORT")
        await until(pilot, "1 of 2")
        burst(pilot, "enter")
        await until(pilot, "2 of 2")
        await pilot.press("escape")
        assert (area.has_focus, area.selected_text, area.cursor_location[0]) == (True, "report", 3)


async def test_the_list_renames_deletes_and_restores(root):
    async with open_studio(root) as pilot:
        await until(pilot, "↳ follow")
        await pilot.press("alt+1", "r")
        await answer(pilot, "Rename faq", "help")
        await until(pilot, "─ help.toml")
        assert (root / "skills/follow.toml").read_text() == 'after = "help"\n'
        await pilot.press("alt+1", "d")
        await until(pilot, "skills/follow.toml")
        await pilot.press("y")
        await until(pilot, "unknown skill 'help'")
        await pilot.press("alt+y")
        await until(pilot, "No problems")
        assert (root / "skills/help.toml").read_text() == FILES["faq.toml"]


async def test_the_disk_is_followed_and_a_conflict_is_the_authors_choice(root):
    async with open_studio(root) as pilot:
        area = await at_end_of(pilot)
        await until(pilot, lambda: (root / FAQ).write_text("# one\n") and area.text == "# one\n")
        burst(pilot, *"mine")
        await until(pilot, "● unsaved")
        (root / FAQ).write_text("# two\n")
        await until(pilot, "Changed on disk too")
        await pilot.press("ctrl+s")
        await until(pilot, "disk │ # two")
        await pilot.press("d")
        await until(pilot, lambda: area.text == "# two\n")
        assert "mine" in next(state_folder().rglob("faq.toml")).read_text()


async def test_unsaved_text_is_back_after_quitting(root):
    async with open_studio(root) as pilot:
        await at_end_of(pilot, "skills/fragments/tone.md")
        burst(pilot, *"Very.", "ctrl+q")
        await until(pilot, lambda: pilot.app._exit)
    async with open_studio(root) as pilot:
        await until(pilot, "─ tone.md ● unsaved")
        assert editor_of(pilot.app.state).area.text == "Be kind.\nVery."


async def test_a_full_disk_is_reported_and_quitting_asks_first(root, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    async with open_studio(root) as pilot:
        area = await at_end_of(pilot)
        monkeypatch.setattr(os, "fsync", full)
        await pilot.press("#", "ctrl+s")
        await until(pilot, "Not saved")
        assert ((root / FAQ).read_text(), area.text) == (FILES["faq.toml"], FILES["faq.toml"] + "#")
        await pilot.press("ctrl+q")
        await until(pilot, "Quit and lose unsaved text?")


async def test_any_text_is_shown_as_text_and_saved_as_it_was(root):
    text = "\ufeff[/bold] list[int] \x1b]0;x\x07\r\n日本語 שלום مرحبا 👩‍👩‍👧 \u202e\fa\u2028b\x85c\r\n"
    write_files(root, {"fragments/[b]x.md": text.encode()})
    async with open_studio(root) as pilot:
        area = await at_end_of(pilot, "skills/fragments/[b]x.md")
        await until(pilot, "[/bold] list[int] ␛]0;x␇")
        assert "日本語 שלום" in screen_text(pilot.app)
        assert screen_text(pilot.app).count("[b]x") == 2
        pilot.app.post_message(events.Paste("語\r\n\f🙂"))
        await until(pilot, lambda: area.document.line_count == 4)
        await pilot.press("ctrl+s")
        expected = f"{text}語\r\n\f🙂".encode()
        await until(pilot, lambda: (root / "skills/fragments/[b]x.md").read_bytes() == expected)


@pytest.mark.parametrize("piece", ["ten words\n", "one  line "])
async def test_a_megabyte_can_be_pasted_but_not_more_than_a_file_holds(root, piece):
    async with open_studio(root) as pilot:
        area = await at_end_of(pilot, "skills/fragments/tone.md")
        for pasted in (piece * 100_000, piece * 110_000):
            pilot.app.post_message(events.Paste(pasted))
        await until(pilot, "Nothing was inserted")
        await pilot.press("ctrl+s")
        await until(pilot, lambda: (root / "skills/fragments/tone.md").stat().st_size == 1_000_009)
        await pilot.press("ctrl+z")
        assert area.text == "Be kind.\n"


async def test_an_outside_editor_gets_the_saved_text_and_its_change_comes_back(root, monkeypatch):
    monkeypatch.setenv(
        "VISUAL", f"""{sys.executable} -c 'import sys; open(sys.argv[1], "a").write(" theirs")'"""
    )
    async with open_studio(root) as pilot:
        monkeypatch.setattr(pilot.app, "suspend", nullcontext)
        area = await at_end_of(pilot)
        await pilot.press("#", "alt+o")
        await until(pilot, lambda: area.text.endswith("# theirs"))


async def test_other_features_change_files_and_add_rows(root):
    async with open_studio(root) as pilot:
        state = pilot.app.state
        assert change_file(
            state,
            "skills/checks/r.jsonl",
            lambda text: append_line(text, '{"message": "a", "expect": "fak"}'),
        )
        show_notes(state, "test", [note("→ a note")])
        await until(pilot, "r.jsonl:1 unknown skill 'fak'")
        assert "a note" in screen_text(pilot.app)
        assert not change_file(state, "skills/../x", str)


async def test_an_empty_workspace_says_how_to_begin(tmp_path):
    write_files(tmp_path, {})
    async with open_studio(tmp_path) as pilot:
        await until(pilot, "No skills yet")
        await pilot.press(
            "alt+2", "x", "enter", "ctrl+s", "f12", "alt+1", "end", "up", "enter", "#", "ctrl+s"
        )
        await until(pilot, lambda: (tmp_path / "skills/studio.toml").exists())


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("a.toml", 'priority = 1  # """', {"priority": "key", "1": "constant", '# """': "comment"}),
        ("a.toml", 'p = """\n# Head {{x}}', {"{{x}}": "placeholder", "# Head {{x}}": "heading"}),
        ("a.toml", 'p = """\nx = 1', {}),
        ("a/SKILL.md", "---\n# c\n---\n{{x}} `y`", {"`y`": "code"}),
        ("a/SKILL.md", "```\n# c", {"# c": "code"}),
        ("tools.py", '"""\ndef f', {"def f": "string"}),
        ("tools.py", "def f(): ...", {"def": "heading", "f": "key"}),
        ("r.jsonl", '{"a": "b"}', {'"a"': "key", '"b"': "string"}),
    ],
)
def test_the_last_line_is_coloured_for_where_it_stands(path, text, expected):
    line = text.rpartition("\n")[2]
    colours = Highlighter(f"skills/{path}", text).colours(line, len(text) - len(line))
    assert {line[start:end]: kind for start, end, kind in colours} == expected


async def test_typing_in_a_new_skill_replaces_its_description(root):
    async with open_studio(root) as pilot:
        await pilot.press("ctrl+n")
        await answer(pilot, "Always-on skill")
        await answer(pilot, "Its name", "pets")
        await until(pilot, "─ pets.toml")
        burst(pilot, *"Dogs")
        await until(pilot, 'description = "Dogs"')


async def test_a_join_of_every_branch_names_them(root):
    write_files(root, {"log.toml": 'after = "faq"', "rate.toml": 'after = "faq"'})
    async with open_studio(root) as pilot:
        await pilot.press("ctrl+n")
        await answer(pilot, "Always-on skill", "Chain step")
        await answer(pilot, "Run after", "follow")
        await until(pilot, "follow, log and rate")


async def test_a_chain_as_written_keeps_each_alias_under_a_chosen_model(root):
    write_files(root, {"follow.toml": 'after = "faq"\nllm = "best"'})
    async with open_studio(root) as pilot:
        await at_end_of(pilot)
        pilot.app.state.choose(llm="dry-run")
        await until(pilot, "best → dry-run")
        assert "cheap → dry-run" in screen_text(pilot.app)


async def test_a_new_step_says_who_replies(root):
    write_files(root, {"follow.toml": 'after = "faq"\nreply = true'})
    async with open_studio(root) as pilot:
        await pilot.press("ctrl+n")
        await answer(pilot, "Always-on skill", "Chain step")
        await answer(pilot, "Run after", "follow")
        await answer(pilot, "Its name", "last")
        await until(pilot, "The new step gives the reply")
        assert "reply = false" in (root / "skills/follow.toml").read_text()
