"""Did my change reach this turn?"""

import asyncio

from textual.content import Content

from studio.authoring.reach import Inquiry, Reach
from studio.authoring.refactoring import owner_of
from studio.errors import InputError
from studio.text import one_line
from studio.tui.desk import Desk
from studio.tui.editor.hooks import editor_of
from studio.tui.publishing.releasing import publish
from studio.tui.publishing.sheet import Sheet, show
from studio.tui.widgets import MUTED, Row, mark, styled

_PUBLISHED_WAY = {
    "saved": ("unsaved",),
    "published": ("not published",),
    "loaded": ("published but an older release was loaded",),
}
_DRAFT_WAY = {"valid": ("invalid",), "loaded": ("unsaved", "edited since")}
_ROUTE_WAY = {"eligible": ("excluded by a precondition",), "routed": ("lost the route",), "sent": ()}
_STATUSES = {"sent": "ok", "lost the route": "skipped", "excluded by a precondition": "skipped"}


async def did_it_reach(desk: Desk) -> None:
    if (trace := desk.trace) is None:
        raise InputError("There is no turn to ask about. Send a message first.")
    answers = await asyncio.to_thread(lambda: Inquiry(desk.workspace, trace).everything())
    if not answers:
        raise InputError("There are no skills yet.")
    started, opened = trace.started, owner_of(desk.library, editor_of(desk).path or "")
    version = f"release {started.version}" if started.published else "the draft"
    heading = styled((f"Turn {started.turn}, on {version}: ", MUTED), one_line(started.message, 50))
    width = min(max(len(one.skill) for one in answers), 28)
    sheet = Sheet(
        "Did my change reach this turn?",
        lambda answer: Content("\n").join([heading, Content(""), *_account(answer, started.published)]),
        [Row(_line(one, width), value=one) for one in answers],
        {"p": "Publish…"} if any(one.outcome in ("unsaved", "not published") for one in answers) else {},
        cursor=next((at for at, one in enumerate(answers) if opened and one.skill == opened.name), 0),
        table=True,
    )
    chosen = await show(desk, sheet)
    if chosen.key == "p":
        await publish(desk)
    elif chosen.key:
        desk.open_file(chosen.value.path)


def _line(answer: Reach, width: int) -> Content:
    status = _STATUSES.get(answer.outcome, "warning")
    return styled(
        mark(status), f" {answer.skill:<{width}}  {answer.outcome:<26}  ", (one_line(answer.reason), MUTED)
    )


def _account(answer: Reach, published: bool) -> list[Content]:
    """Each stage on the way to the model, ticked as far as the change got."""
    stages, status = [], "ok"
    for stage, failures in ((_PUBLISHED_WAY if published else _DRAFT_WAY) | _ROUTE_WAY).items():
        stops = answer.outcome in failures
        stages.append(
            styled(mark("failed" if stops else status), (f" {stage}", "" if status == "ok" else MUTED))
        )
        status = "waiting" if stops else status
    return [
        styled((f"{answer.skill}: {answer.outcome}", "bold")),
        styled((" → ", MUTED)).join(stages),
        styled(one_line(answer.reason, 300)),
        styled((answer.remedy or " ", MUTED)),
    ]
