"""One test for each private name of Textual. Undo is in test_text_box.py, and faults in test_views.py."""

import asyncio
import re
import subprocess
import sys
from pathlib import Path

from textual.app import App
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.widgets import TextArea
from textual.widgets.text_area import Document, WrappedDocument

import studio.tui
from studio.tui.textual_compat import lay_out_unseen, line_at, rewrap, set_virtual_size


def test_no_other_module_imports_a_private_name():
    private = re.compile(r"^\s*(from|import) textual[\w.]*(\._| import .*\b_)", re.MULTILINE)
    files = Path(studio.tui.__file__).parent.rglob("*.py")
    assert [file.name for file in files if private.search(file.read_text())] == ["textual_compat.py"]


async def test_a_timer_that_is_already_late_fires():
    async with App().run_test() as pilot:
        for delay in (1e-9, 0, -0.5):
            fired = asyncio.Event()
            pilot.app.set_timer(delay, fired.set)
            await asyncio.wait_for(fired.wait(), 30)


async def test_a_widget_hears_its_size_though_the_layout_was_read_early():
    widths = asyncio.Queue()

    class Measured(ScrollView):
        def on_resize(self):
            widths.put_nowait(self.size.width)

    async with App().run_test(size=(20, 10)) as pilot:
        view = Measured()
        view.display = False
        await pilot.app.mount(view)
        await pilot.pause()
        for name, value, width in (("display", "block", 20), ("width", 12, 12)):
            setattr(view.styles, name, value)
            pilot.app.screen._compositor._full_map_invalidated = True
            assert view in pilot.app.screen._compositor.full_map
            assert await asyncio.wait_for(widths.get(), 10) == width


async def test_a_size_and_a_document_can_be_put_in_place():
    async with App().run_test(size=(20, 10)) as pilot:
        await pilot.app.mount(view := ScrollView(), area := TextArea())
        await pilot.pause()
        set_virtual_size(view, Size(0, 500))
        assert view.vertical_scrollbar.window_virtual_size == 500
        area.document = Document("word " * 40)
        area.wrapped_document = WrappedDocument(area.document)
        rewrap(area)
        assert area.virtual_size.height > 10
        assert line_at(area, 3) == (0, 3)
        with pilot.app.batch_update():
            area.styles.width = 12
            await lay_out_unseen(pilot.app.screen)
            assert area.outer_size.width == 12


def test_numpy_is_imported_before_input_is_read_on_windows_only():
    check = """
import sys
from studio.tui import preload_libraries
for platform in ("linux", "win32"):
    preload_libraries(platform)
    print("numpy" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", check], text=True).split() == ["False", "True"]
