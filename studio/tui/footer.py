"""The bottom line: as many keys as fit whole."""

from textual.app import ComposeResult
from textual.widgets import Footer
from textual.widgets._footer import FooterKey

_DROPPED_FIRST = ("Send", "Tools", "Sessions", "New", "Quit", "Break", "Publish", "Checks", "Why")
_GAP = 2


class KeyBar(Footer):
    def __init__(self) -> None:
        super().__init__(compact=True)

    def compose(self) -> ComposeResult:
        keys = [widget for widget in super().compose() if isinstance(widget, FooterKey)]
        for label in _DROPPED_FIRST:
            if (
                sum(len(f"{binding.key_display} {binding.description}") + _GAP for binding in keys)
                > self.app.size.width
            ):
                keys = [binding for binding in keys if binding.description != label]
        yield from keys

    def on_resize(self) -> None:
        self.call_after_refresh(self.recompose)
