"""The replies of a comparison's variants, side by side."""

from collections.abc import Sequence
from itertools import zip_longest

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from studio.checks.compare.replies import Reply, TurnReplies
from studio.text import one_line
from studio.tui.dialogs import Dialog
from studio.tui.widgets import MUTED, mark, styled

_NARROWEST = 22
_GAP = " │ "
_STATUSES = {"passed": "ok", "error": "warning"}
_TURNS, _CHARS = 300, 6000


def side_by_side(turns: Sequence[TurnReplies], width: int, chars: int) -> Content:
    """A column for each variant, with at most `chars` of each reply. Those that do not fit start another band."""
    lines: list[Content] = []
    for turn in turns:
        place = f"  {turn.scenario}, turn {turn.turn}" + f", repeat {turn.repeat}" * (turn.repeat > 1)
        lines.append(styled(("› ", "$text-accent"), (one_line(turn.message), "bold"), (place, MUTED)))
        across = max(min(len(turn.replies), (width + len(_GAP)) // (_NARROWEST + len(_GAP))), 1)
        room = max((width - len(_GAP) * (across - 1)) // across, 8)
        for start in range(0, len(turn.replies), across):
            columns = [_column(reply, chars).wrap(room) for reply in turn.replies[start : start + across]]
            for row in zip_longest(*columns, fillvalue=Content()):
                lines.append(styled((_GAP, MUTED)).join(cell.truncate(room, pad=True) for cell in row))
            lines.append(Content())
    return Content("\n").join(lines)


def _column(reply: Reply, chars: int) -> Content:
    text = (reply.reply or "").expandtabs(4)
    return styled(
        mark(_STATUSES.get(reply.status, reply.status)),
        (f" {reply.variant}\n", "$text-primary"),
        text[:chars] + "…" * (len(text) > chars) or ("(no reply)", MUTED),
        *((f"\n{one_line(problem.partition(chr(10))[0])}", "$text-error") for problem in reply.problems),
    )


class RepliesDialog(Dialog[None]):
    """Every reply of one family, at the screen's width."""

    DEFAULT_CSS = "RepliesDialog.-large .dialog.dialog { width: 96%; }"

    def __init__(self, turns: Sequence[TurnReplies]) -> None:
        cut = f", the first {_TURNS} turns; x exports all as JSON" * (len(turns) > _TURNS)
        super().__init__(f"Replies{cut}", "↑↓ scroll · esc close", large=True)
        self._turns = turns[:_TURNS]

    def compose_body(self) -> ComposeResult:
        yield VerticalScroll(Static())

    def on_resize(self) -> None:
        self.query_one(Static).update(side_by_side(self._turns, self.size.width * 96 // 100 - 6, _CHARS))
