"""Every use of a private name of Textual. Each has a test, so that an upgrade shows which one broke."""

import asyncio
import codecs
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from itertools import pairwise
from typing import Any

from textual._compositor import Compositor, ReflowResult
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.document import _wrapped_document
from textual.geometry import Region, Size
from textual.message import Message
from textual.message_pump import MessagePump
from textual.screen import Screen
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.timer import Timer
from textual.widget import MountError, Widget
from textual.widgets import TextArea

from studio.tui.key_sequences import InputDecoder

_SETTLING_PASSES = 50


def input_decoder(debug: bool = False) -> InputDecoder:
    return InputDecoder(XTermParser(debug).feed)


def install_input_decoder() -> None:
    """Make the terminal driver read keys through InputDecoder, and survive bytes that are not UTF-8."""
    driver: Any = import_module(f"textual.drivers.{'win32' if sys.platform == 'win32' else 'linux_driver'}")
    driver.XTermParser = input_decoder
    if sys.platform != "win32":
        driver.getincrementaldecoder = lambda name: partial(codecs.getincrementaldecoder(name), "replace")
        # Ask for each key's place on a standard keyboard too, which is what a shortcut goes by.
        driver.KITTY_REPORT_ALL_KEYS |= driver.KITTY_REPORT_ALTERNATE_KEYS


class FaultTolerantApp(App[None]):
    """An app that is told of an exception in any handler, timer or worker, where Textual would exit.

    Textual would also print a traceback with every local variable, secrets among them."""

    def report_fault(self, error: Exception) -> None:
        raise NotImplementedError

    def _handle_exception(self, error: Exception) -> None:
        self.report_fault(error)


_dispatch = MessagePump._dispatch_message


async def _dispatch_and_survive(node: MessagePump, message: Message) -> None:
    """Textual removes a widget whose handler has raised, which would take a pane off the screen."""
    try:
        await _dispatch(node, message)
    except Exception as error:
        if not isinstance(node.app, FaultTolerantApp):
            raise
        if isinstance(error, MountError) and node.app._exit:
            return  # A view was still opening when the app was ended.
        node.app.report_fault(error)


MessagePump._dispatch_message = _dispatch_and_survive  # type: ignore[method-assign,assignment]


_start_timer = Timer._start


def _start_without_skipping(timer: Timer) -> None:
    """A timer that fires once does so even when it is late.

    Textual would skip it, or spin for ever on a negative delay, as of a notification that has just expired."""
    if timer._repeat == 0:
        timer._skip = False
    _start_timer(timer)


Timer._start = _start_without_skipping  # type: ignore[method-assign,assignment]


_reflow = Compositor.reflow


def _reflow_since_last_layout(compositor: Compositor, parent: Widget, size: Size) -> ReflowResult:
    """Report each widget that has appeared or changed size since the last layout.

    Textual compares with a map that it may have refreshed since, and such a widget then gets no Resize event."""
    result = _reflow(compositor, parent, size)
    before = vars(compositor).get("sizes_at_last_layout", {})
    sizes = {widget: place.region.size for widget, place in compositor._full_map.items()}
    vars(compositor)["sizes_at_last_layout"] = sizes
    result.shown.update(sizes.keys() - before.keys())
    result.resized.update(
        widget for widget in sizes.keys() & before.keys() if sizes[widget] != before[widget]
    )
    return result


Compositor.reflow = _reflow_since_last_layout  # type: ignore[method-assign,assignment]


def _render_uncovered(
    compositor: Compositor, crop: Region, is_rendered_line: Callable[[int], bool]
) -> list[dict[int, Strip | None]]:
    """Each row of the screen, cut at the widgets' edges, with the pieces inside `crop` filled from the front.

    Textual would draw the whole of every widget whose container meets `crop`, and of all that lie behind them."""
    cuts = compositor.cuts
    chops: list[dict[int, Strip | None]] = [dict.fromkeys(edges[:-1]) for edges in cuts]
    unfilled = {
        y: {start for start, end in pairwise(edges) if start < crop.right and end > crop.x}
        for y, edges in enumerate(cuts)
        if is_rendered_line(y)
    }
    for widget, (region, clip) in compositor.visible_widgets.items():
        shown = region.intersection(clip)
        if not crop.overlaps(shown):
            continue
        left, right = shown.column_span
        rows = [y for y in shown.line_range if any(left <= start < right for start in unfilled.get(y, ()))]
        if not rows:
            continue
        wanted = Region(left, rows[0], shown.width, rows[-1] - rows[0] + 1)
        strips = widget.render_lines(wanted.translate(-region.offset))
        for y, strip in zip(wanted.line_range, strips, strict=False):
            if y not in rows:
                continue
            edges = [edge for edge in cuts[y] if left <= edge <= right]
            pieces = strip.divide([edge - left for edge in edges[1:]])
            for start, piece in zip(edges, pieces, strict=False):
                if start in unfilled[y]:
                    unfilled[y].remove(start)
                    chops[y][start] = piece
    return chops


Compositor._render_chops = _render_uncovered  # type: ignore[method-assign,assignment]


def raised_in_drawing(error: BaseException) -> bool:
    """Whether the exception came up while a screen was laid out or painted."""
    frames = traceback.walk_tb(error.__traceback__)
    return any(isinstance(frame.f_locals.get("self"), Compositor) for frame, _ in frames)


async def lay_out_unseen(screen: Screen[Any]) -> None:
    """Within a batch of updates, give the widgets their sizes and let them answer, without drawing a frame."""
    patched: Any = screen
    patched._compositor_refresh = lambda: None
    try:
        screen._refresh_layout()
    finally:
        del patched._compositor_refresh
    widgets = screen.walk_children()
    for _ in range(_SETTLING_PASSES):
        if not any(widget.message_queue_size for widget in widgets):
            break
        await asyncio.sleep(0)
    # The next layout draws the whole screen. A repaint that was asked for meanwhile would draw it again.
    screen._compositor._dirty_regions.add(screen.size.region)
    screen._repaint_required = False
    screen.refresh(repaint=False, layout=True)


def set_virtual_size(view: ScrollView, size: Size) -> None:
    """Assigning `virtual_size` would lay out the whole screen again for each line that streams in."""
    view.set_reactive(ScrollView.virtual_size, size)
    view._scroll_update(size)


def rewrap(area: TextArea) -> None:
    """Wrap and measure a document that was put in place without `load_text`, which would clear its history."""
    area._rewrap_and_refresh_virtual_size()


@contextmanager
def rewrapping_every_line(area: TextArea) -> Iterator[None]:
    """For undo and redo, where Textual misjudges which lines a batch of edits touched."""
    wrapped: Any = area.wrapped_document
    wrapped.wrap_range = lambda *_: wrapped.wrap(area.wrap_width, area.indent_width)
    try:
        yield
    finally:
        del wrapped.wrap_range


@contextmanager
def wrapping_after_indent(indent_of: Callable[[str], int]) -> Iterator[None]:
    """While this holds, a document wraps each line's text in the width that its indent leaves."""
    module: Any = _wrapped_document
    usual = module.compute_wrap_offsets

    def after_indent(line: str, width: int, tab_size: int, **known: Any) -> Any:
        indent = indent_of(line)
        if not indent:
            return usual(line, width, tab_size, **known)
        return [indent + offset for offset in usual(line[indent:], max(width - indent, 1), tab_size)]

    module.compute_wrap_offsets = after_indent
    try:
        yield
    finally:
        module.compute_wrap_offsets = usual


def line_at(area: TextArea, y: int) -> tuple[int, int] | None:
    """The line that a row of the text area shows, and which of that line's wrapped rows it is."""
    rows, row = area.wrapped_document._offset_to_line_info, y + area.scroll_offset.y
    return rows[row] if row < len(rows) else None
