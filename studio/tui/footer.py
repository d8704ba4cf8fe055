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
        keys = [one for one in super().compose() if isinstance(one, FooterKey)]
        for label in _DROPPED_FIRST:
            if sum(len(f"{one.key_display} {one.description}") + _GAP for one in keys) > self.app.size.width:
                keys = [one for one in keys if one.description != label]
        yield from keys

    def on_resize(self) -> None:
        self.call_after_refresh(self.recompose)
