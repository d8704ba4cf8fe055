"""The dialog that shows whether each skill's latest text reached the model in a turn."""

import asyncio

from textual.content import Content

from studio.authoring.language.refactoring import owner_of
from studio.authoring.publishing.skill_delivery import SkillDelivery, SkillDeliveryChecker
from studio.errors import InputError
from studio.text import one_line
from studio.tui.publishing.releases import publish
from studio.tui.review_dialog import ReviewDialog, wait_for_review
from studio.tui.state import AppState
from studio.tui.widgets import MUTED, Row, join_lines, mark, marked, muted, styled

_PUBLISHED_STAGES = {
    "saved": ("unsaved",),
    "published": ("not published",),
    "loaded": ("published but an older release was loaded",),
}
_DRAFT_STAGES = {"valid": ("invalid",), "loaded": ("unsaved", "edited since")}
_ROUTE_STAGES = {"eligible": ("excluded by a precondition",), "routed": ("lost the route",), "sent": ()}
_STATUSES = {"sent": "ok", "lost the route": "skipped", "excluded by a precondition": "skipped"}


async def did_it_reach(state: AppState) -> None:
    if (trace := state.trace) is None:
        raise InputError("There is no turn to ask about. Send a message first.")
    answers = await asyncio.to_thread(lambda: SkillDeliveryChecker(state.workspace, trace).about_all())
    if not answers:
        raise InputError("There are no skills yet.")
    started, opened = trace.started, owner_of(state.library, state.editing)
    version = f"release {started.version}" if started.published else "the draft"
    heading = styled((f"Turn {started.turn}, on {version}: ", MUTED), one_line(started.message, 50))
    width = min(max(len(answer.skill) for answer in answers), 28)
    dialog = ReviewDialog(
        "Did my change reach this turn?",
        lambda answer: join_lines([heading, "", *_stages(answer, started.published)]),
        [Row(_line(answer, width), value=answer) for answer in answers],
        {"p": "Publish…"} if {answer.outcome for answer in answers} & {"unsaved", "not published"} else {},
        cursor=next((at for at, answer in enumerate(answers) if opened and answer.skill == opened.name), 0),
        table=True,
    )
    chosen = await wait_for_review(state, dialog)
    if chosen.key == "p":
        await publish(state)
    elif chosen.key:
        state.open_file(chosen.value.path)


def _line(answer: SkillDelivery, width: int) -> Content:
    status = _STATUSES.get(answer.outcome, "warning")
    return marked(
        status, f"{answer.skill:<{width}}  {answer.outcome:<26}  ", (one_line(answer.reason), MUTED)
    )


def _stages(answer: SkillDelivery, published: bool) -> list[Content]:
    """Each stage on the way to the model, ticked as far as the change got."""
    stages, status = [], "ok"
    for stage, failures in ((_PUBLISHED_STAGES if published else _DRAFT_STAGES) | _ROUTE_STAGES).items():
        stops = answer.outcome in failures
        stages.append(
            styled(mark("failed" if stops else status), (f" {stage}", "" if status == "ok" else MUTED))
        )
        status = "waiting" if stops else status
    return [
        styled((f"{answer.skill}: {answer.outcome}", "bold")),
        muted(" → ").join(stages),
        styled(one_line(answer.reason, 300)),
        muted(answer.remedy or " "),
    ]
