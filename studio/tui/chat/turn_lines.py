"""One turn as lines of the transcript."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len, set_cell_size
from textual.strip import Strip

from studio.formatting import format_guard, format_pause_point, format_staff_action, progress
from studio.messages import Message, with_marks
from studio.routing.route import Route
from studio.sessions.file_format import spoken
from studio.text import format_route, one_line
from studio.trace import CallTrace, StepTrace, TurnTrace
from studio.tui.chat.advice import missing_models, missing_remark
from studio.tui.chat.text_renderer import TextRenderer
from studio.tui.widgets import mark

_MESSAGE_CHARS = 1500
_EXCERPT_CHARS = 400
_REPLY_CHARS = 60_000


def turn_lines(
    trace: TurnTrace,
    renderer: TextRenderer,
    live: bool,
    invented: Sequence[str] = (),
    advice: Sequence[str] = (),
) -> list[Strip]:
    staff, route = trace.started.options.staff, trace.route
    if staff:
        lines = renderer.lines((format_staff_action(staff), "bold"), lead=("◆ ", "accent"))
    else:
        said = with_marks(_cut(trace.started.message, _MESSAGE_CHARS), trace.started.attachments)
        lines = renderer.lines((said, "bold"), lead=("❯ ", "primary"))
    if route and not staff:
        skills = (format_route(route.skills), "primary")
        lines += renderer.lines(
            skills, (f"  {_how_routed(route, trace)}" if route.skills else "", "muted"), lead=("→ ", "muted")
        )
    for text in (*(route.notes if route else ()), *(notice.text for notice in trace.notices)):
        lines += renderer.remark(one_line(text, 400), _lead("warning"))
    answering = _answering_step(trace)
    for step in trace.steps.values():
        lines += _step(step, trace, renderer, step is answering)
    if trace.guard_hit:
        lines += renderer.remark(one_line(format_guard(trace.guard_hit), 400), _lead("warning"))
    for change in (change for change in trace.state_changes if change.reason):
        lines += renderer.remark(one_line(change.reason, 400), ("≡ ", "accent"))
    lines += _ending(trace, answering, renderer, live, invented)
    for text in advice:
        lines += renderer.remark(one_line(text, 400), ("› ", "accent"))
    return [*lines, Strip([])]


def _how_routed(route: Route, trace: TurnTrace) -> str:
    """The tier that decided, unless a waiting request or an open task did."""
    lead, before = route.skills[0], trace.started.state
    states = (*(change.state for change in trace.state_changes), before)
    waiting = next((state.waiting for state in states if state.waiting), None)
    tasks = [task.skill for task in before.tasks if task.skill in route.skills]
    if waiting and waiting.obtain == lead:
        how = f"to obtain {waiting.key} for {format_route(waiting.skills)}"
    else:
        how = "as the open task" if lead in tasks and route.tier == "continuation" else f"by {route.tier}"
    joined = [name for name in tasks if name != lead]
    return f"{how}; {format_route(joined)} is still open" if joined else how


def _answering_step(trace: TurnTrace) -> StepTrace | None:
    """The step whose text can stream as the reply."""
    finished, step = trace.finished, trace.first_step
    if trace.guard_hit or step is None or len(trace.steps) > 1:
        return None
    is_replaced = finished and finished.reply and step.text.strip() not in finished.reply
    return None if is_replaced else step


def history_lines(history: Sequence[Message], renderer: TextRenderer) -> Iterator[Strip]:
    """The messages that a client sent along with its first request. They have no trace."""
    for message in spoken(history):
        is_user = message.role == "user"
        text = (_cut(message.content, _MESSAGE_CHARS), "bold" if is_user else "")
        yield from renderer.lines(text, lead=("❯ " * is_user, "muted"))
        yield Strip([])
    if history:
        yield from renderer.remark("The above came with the request.", ("↑ ", "muted"))
        yield Strip([])


def _step(step: StepTrace, trace: TurnTrace, renderer: TextRenderer, answers: bool) -> Iterator[Strip]:
    for attempt in step.attempts:
        if attempt.status == "failed" and attempt.text:
            why = (f" discarded: {attempt.model} failed", "muted")
            yield from renderer.lines((one_line(attempt.text, 120), "strike"), why, lead=("✗ ", "error"))
    for call in step.calls:
        yield from _call(call, trace, renderer)
    replied_by = trace.finished.replied_by if trace.finished else ()
    is_reply = step.name in replied_by if replied_by else answers
    if step.started and not is_reply and step.status != "failed":
        yield _internal_output(step, renderer)


def _call(call: CallTrace, trace: TurnTrace, renderer: TextRenderer) -> list[Strip]:
    if call.loaded_skill and call.loaded_skill in trace.loads:
        return renderer.lines(
            (call.loaded_skill, "primary"), ("  loaded by the model", "muted"), lead=("+ ", "muted")
        )
    name, status, about = one_line(call.call.name, 40), call.status, call.result or call.status
    if status == "waiting":
        status, about = "paused", call.call.arguments
    about = one_line(about, max(renderer.width - len(name) - 4, 10))
    return renderer.lines((name, ""), (f"  {about}", "muted"), lead=_lead(status))


def _internal_output(step: StepTrace, renderer: TextRenderer) -> Strip:
    """One line, which carries the step's name for a click to open. While it streams, it shows the latest words."""
    name = one_line(step.name, renderer.width // 2)
    room = renderer.width - cell_len(name) - 7
    if step.finished:
        shown = one_line(renderer.plain(step.text[:_EXCERPT_CHARS]), _EXCERPT_CHARS)
    else:
        shown = one_line(renderer.plain(step.text[-_EXCERPT_CHARS:]), _EXCERPT_CHARS)[-max(room, 1) :]
    if cell_len(shown) > room:
        shown = set_cell_size(shown, max(room - 1, 0)) + "…"
    line = renderer.lines(
        (name, ""), (f" ▸ {shown}", "muted"), lead=_lead("warning" if step.stale else step.status)
    )[0]
    return line.apply_meta({"step": step.name})


def _ending(
    trace: TurnTrace, answering: StepTrace | None, renderer: TextRenderer, live: bool, invented: Sequence[str]
) -> Iterator[Strip]:
    finished = trace.finished
    text = answering.text if answering else ""
    if finished and (finished.reply or finished.status == "ok"):
        text = finished.reply
    if text:
        yield Strip([])
        lines = renderer.markdown(_cut(text, _REPLY_CHARS))
        yield from renderer.flagged(lines, invented) if invented else lines
    if text and invented:
        listed = one_line(", ".join(dict.fromkeys(invented)))
        yield from renderer.remark(f"not in what the model was sent: {listed}", _lead("warning"))
    if finished is None and live and trace.paused:
        yield from renderer.remark(f"paused {one_line(format_pause_point(trace.paused))}", _lead("paused"))
    elif finished is None and live:
        yield from renderer.remark(_activity(trace), _lead("running"))
    elif finished is None or finished.status == "cancelled":
        yield from renderer.remark("cancelled" if finished else "interrupted", _lead("cancelled"))
    elif finished.status == "failed":
        missing = missing_models(trace)
        error = missing_remark(missing) if missing else finished.error or "failed"
        yield from renderer.lines((_cut(error, _MESSAGE_CHARS), ""), lead=_lead("failed"))
    elif not (text or trace.steps or trace.started.options.staff) and trace.state.handed_off:
        yield from renderer.remark("left for staff; no model ran", _lead("paused"))
    elif not text and trace.steps:
        yield from renderer.lines(("The model answered with no text.", "muted"))


def _activity(trace: TurnTrace) -> str:
    steps = (trace.router, *trace.steps.values())
    running = [attempt for step in steps for attempt in step.attempts if not attempt.finished]
    if not running:
        return progress(trace.preparing) if trace.preparing else "working…"
    if (attempt := running[-1]).preparing:
        return progress(attempt.preparing)
    doing = "is thinking" if attempt.thinking else "is writing" if attempt.deltas else "is reading"
    return f"{attempt.model.rpartition('/')[2]} {doing}…"


def _lead(status: str) -> tuple[str, str]:
    glyph, style = mark(status)
    return f"{glyph} ", style.removeprefix("$text-")


def _cut(text: str, limit: int) -> str:
    rest = len(text) - limit
    return text if rest <= 0 else f"{text[:limit]}\n\n… {rest:,} more characters; Enter opens them"
