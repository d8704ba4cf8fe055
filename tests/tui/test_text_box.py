import pytest
from textual import events

from studio.tui.base_app import BaseApp
from studio.tui.chat.composer import Composer
from studio.tui.widgets import TextBox

LINES = "\n".join(f"line {number}" for number in range(200))


class Host(BaseApp):
    def __init__(self, box):
        super().__init__()
        self.box = box
        self.ready.set()

    def compose(self):
        yield self.box


@pytest.fixture(params=[TextBox, lambda: Composer(list, lambda text: None)], ids=["dialog", "chat"])
async def pilot(request):
    async with Host(request.param()).run_test() as pilot:
        pilot.app.box.focus()
        await pilot.pause()
        yield pilot


async def test_a_long_paste_can_be_undone_and_redone(pilot):
    box = pilot.app.box
    pilot.app.post_message(events.Paste(LINES))
    for key, text in (("right", LINES), ("ctrl+z", ""), ("ctrl+y", LINES)):
        await pilot.press(key)
        assert box.text == text


async def test_deletions_across_lines_can_be_undone_and_redone(pilot):
    box = pilot.app.box
    box.load_text("a\nb\nc\nd")
    box.move_cursor(box.document.end)
    await pilot.press(*["backspace"] * 6, *["ctrl+z"] * 6)
    assert (box.text, box.wrapped_document.height) == ("a\nb\nc\nd", 4)
    await pilot.press(*["ctrl+y"] * 6)
    assert (box.text, box.wrapped_document.height) == ("a", 1)


async def test_letters_do_not_overtake_the_key_before_them(pilot):
    for key in ("a", "b", "left", "c", "home", "d"):
        pilot.app.post_message(events.Key(key, key if len(key) == 1 else None))
    await pilot.press("end")
    assert pilot.app.box.text == "dacb"
