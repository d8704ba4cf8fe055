"""The last line of defence between outside text and the terminal."""

import re

from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class EscapeFilter(LineFilter):
    """Drops the control characters that a widget let through. They were measured as taking no room."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        if not _CONTROL.search("".join([segment.text for segment in segments])):
            return segments
        return [Segment(_CONTROL.sub("", text), style, control) for text, style, control in segments]
