"""One step in full: what it was given on the left, and what came of it on the right."""

from collections.abc import Iterator
from dataclasses import replace

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widgets import Static

from studio import events as ev
from studio.errors import InputError
from studio.formatting import attempt_facts, format_edit, format_messages, pretty_json
from studio.text import join_present, one_line
from studio.trace import StepTrace, TurnTrace
from studio.tui.base_app import spawned
from studio.tui.dialogs import show_text
from studio.tui.layout import share_rows
from studio.tui.panels.step_facts import step_facts
from studio.tui.passing_dialog import PassingDialog
from studio.tui.state import AppState
from studio.tui.widgets import MUTED, mark, marked, muted, styled

_COLUMNS = (("Input", "Tools", "Prompt"), ("Model", "Calls", "Output"))
_SHOWN_CHARS = 6000
_REDRAW_SECONDS = 0.2


def inspect_step(state: AppState, name: str | None = None) -> None:
    """Open the inspector on a step of the shown turn, by default the one that the panels follow."""
    if state.trace is None or state.step is None:
        raise InputError("There is no step to inspect yet. Send a message first.")
    state.app.push_screen(StepInspector(state, state.trace, name or state.step.name))


class _Section(VerticalScroll):
    BINDINGS = [
        Binding("enter", "open", show=False),
        Binding("left", "screen.move(-1)", show=False),
        Binding("right", "screen.move(1)", show=False),
    ]

    def __init__(self, title: str) -> None:
        self.title, self.text, self.body = title, "", Static()
        super().__init__(self.body, id=title.lower() + "-section", classes="outline section")
        self.border_title = title

    def show(self, text: str) -> None:
        self.text = text
        rest = len(text) - _SHOWN_CHARS
        more = muted(f"\n… {rest:,} more characters; Enter opens them") if rest > 0 else ""
        self.body.update(styled(text[:_SHOWN_CHARS], more) if text else muted("None"))

    def needed_rows(self, width: int) -> int:
        return 2 + len(styled(self.text[:_SHOWN_CHARS] or " ").wrap(max(width, 8)))

    def action_open(self) -> None:
        show_text(self.app, self.title, self.text)


class StepInspector(PassingDialog):
    """The input, tools, prompt, model, calls and output of a step. It follows a step that is running."""

    DEFAULT_CSS = """
    StepInspector #heading { height: 1; text-wrap: nowrap; text-overflow: ellipsis; }
    """
    BINDINGS = [Binding("e", "edit", show=False), Binding("o", "open_file", show=False)]
    AUTO_FOCUS = "#output-section"

    def __init__(self, state: AppState, trace: TurnTrace, name: str) -> None:
        edit = "e edit · " if state.debugger.pause else ""
        super().__init__("Step", f"←→ step · tab section · enter full text · {edit}o file · esc", large=True)
        self.state, self.trace, self.step_name = state, trace, name
        self.heading = Static(id="heading")
        self.sections = {title: _Section(title) for column in _COLUMNS for title in column}
        self._drawn: object = None

    def compose_body(self) -> ComposeResult:
        yield self.heading
        yield Horizontal(*(Vertical(*(self.sections[title] for title in column)) for column in _COLUMNS))

    def on_mount(self) -> None:
        if self.trace.finished is None:
            self.set_interval(_REDRAW_SECONDS, self._draw)
        self._draw()

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    @property
    def step(self) -> StepTrace:
        """A step that the turn is paused before has the plan that it would start with."""
        step, pause = self.trace.step(self.step_name), self.state.debugger.pause
        if pause and pause.upcoming and pause.spot == self.trace.paused and pause.spot.step == step.name:
            return replace(step, started=pause.upcoming())
        return step

    def _draw(self) -> None:
        step, size = self.step, self.query_one(Horizontal).size
        facts = step_facts(self.state, self.trace, step)
        texts = _sections(step, self.trace)
        if self._drawn == (step.name, step.status, facts, texts, size):
            return
        self._drawn = (step.name, step.status, facts, texts, size)
        summary = join_present(
            " · ", step.status, facts.model, facts.tokens and f"{facts.tokens} tok", *facts[2:]
        )
        self.heading.update(
            marked(step.status, (one_line(step.name), "bold"), (f"  {one_line(summary)}", MUTED))
        )
        for column in _COLUMNS:
            sections = [self.sections[title] for title in column]
            for section in sections:
                section.show(texts[section.title])
            needs = [section.needed_rows(size.width // 2 - 4) for section in sections]
            for section, height in zip(sections, share_rows(needs, size.height), strict=True):
                section.styles.height = max(height, 1)

    def action_move(self, by: int) -> None:
        names = list(self.trace.steps)
        index = names.index(self.step_name) + by if self.step_name in names else 0
        if 0 <= index < len(names):
            self.step_name = names[index]
            if self.state.trace is self.trace:
                self.state.show(self.trace, self.step_name)
            self._draw()

    def action_open_file(self) -> None:
        skill = self.state.library.named.get(self.step_name)
        if skill:
            self.state.open_file(skill.path)

    @spawned
    async def action_edit(self) -> None:
        """A finished step's output, or the prompt or the model of the paused one."""
        from studio.tui.debugger.edit_commands import edit_field

        pause = self.state.debugger.pause
        if pause is None or pause.spot != self.trace.paused:
            raise InputError("A step can be edited only while its turn is paused.")
        setting: ev.Editable = "model" if self.focused is self.sections["Model"] else "prompt"
        field = pause.value("output", self.step_name) or pause.value(setting, self.step_name)
        if field is None:
            raise InputError(f"{self.step_name} has no output yet, and the turn is not paused at it.")
        await edit_field(self.state, pause, field)
        self._draw()


def _sections(step: StepTrace, trace: TurnTrace) -> dict[str, str]:
    started = step.started
    return {
        "Input": join_present("\n\n", _place(step), *_input(step, trace)),
        "Tools": "\n".join(_tools(step)),
        "Prompt": started.plan.prompt if started else "",
        "Model": "\n".join(_models(step)),
        "Calls": "\n".join(_calls(step)),
        "Output": "\n\n".join(_output(step)),
    }


def _place(step: StepTrace) -> str:
    node = step.node or ev.ChainNode(step=step.name)
    return join_present(" ", node.after and f"After {', '.join(node.after)}", node.when and f"if {node.when}")


def _input(step: StepTrace, trace: TurnTrace) -> Iterator[str]:
    """The outputs that its sources passed on, unless its message quotes them, and then that message."""
    started = step.started
    sources = [trace.steps[name] for name in (step.node.after if step.node else ()) if name in trace.steps]
    passed = dict(_passed(source, step) for source in sources if source.status == "ok")
    added = started.input.removeprefix(trace.started.message) if started else ""
    shown = [f"{label}\n{pretty_json(text)}" for label, text in passed.items() if text not in added]
    yield from shown
    if started:
        yield format_messages(started.earlier)
        yield f"Message:\n{started.input}" if shown else started.input


def _passed(source: StepTrace, step: StepTrace) -> tuple[str, str]:
    """A heading, and the source's output as the step got it."""
    edits = [edit for edit in source.edits if edit.what == "output"]
    missed = [edit for edit in edits if step.stale and step.started and edit.at > step.started.at]
    if missed:
        return f"From {source.name}, before your edit:", missed[0].before
    return f"From {source.name}{', as edited' if edits else ''}:", source.text


def _tools(step: StepTrace) -> Iterator[str]:
    if step.started:
        yield from (f"{spec.name}  {one_line(spec.description)}" for spec in step.started.tools)
        yield from (f"✗ {name}  the agent does not permit it" for name in step.started.plan.denied_tools)


def _models(step: StepTrace) -> Iterator[str]:
    is_replayed = any(attempt.recorded for attempt in step.finished_attempts)
    if step.started and not is_replayed:
        plan = step.started.plan
        yield join_present(
            " · ",
            f"{plan.llm} ({plan.llm_source})",
            plan.temperature is not None and f"temperature {plan.temperature:g}",
            plan.max_tokens and f"max_tokens {plan.max_tokens}",
            plan.reasoning_effort and f"reasoning {plan.reasoning_effort}",
        )
    lines = []
    for attempt in step.attempts:
        address = attempt.started.address if attempt.started else None
        facts = attempt_facts(attempt.finished, address) if attempt.finished else ""
        line = f"{mark(attempt.status)[0]} {attempt.model}  {facts}"
        if attempt.status != "skipped" or line not in lines:  # Each round skips the same models.
            lines.append(line)
    yield from lines


def _calls(step: StepTrace) -> Iterator[str]:
    for call in step.calls:
        yield f"{mark(call.status)[0]} {call.call.name} {call.call.arguments}"
        yield f"← {call.result or call.status}"
        if call.detail:
            yield f"Not told to the model: {call.detail}"


def _output(step: StepTrace) -> Iterator[str]:
    if step.skipped:
        yield f"Skipped: {step.skipped}"
    if step.finished and step.finished.error:
        yield f"Failed: {step.finished.error}"
    if step.text:
        yield pretty_json(step.text)
    for attempt in step.attempts:
        if attempt.status == "failed" and attempt.text:
            yield f"Discarded, since {attempt.model} failed:\n{attempt.text}"
    for edit in step.edits:
        yield f"✎ {format_edit(edit)}" + (f"\n  was: {edit.before}" if edit.before else "")
