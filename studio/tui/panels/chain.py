"""The Chain panel: the graph of a turn as it runs, or of the chain that is being written."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from textual.content import Content

from studio import events as ev
from studio.authoring.chains.lanes import LaneRow, draw_lanes
from studio.authoring.chains.members import chain_of
from studio.authoring.chains.planned import planned_llm, planned_nodes
from studio.formatting import seconds
from studio.text import join_present, one_line
from studio.trace import StepTrace, TurnTrace
from studio.tui.base_app import spawned
from studio.tui.chat.advice import lacks_model
from studio.tui.panels.panel import Panel
from studio.tui.state import AppState
from studio.tui.widgets import MUTED, Piece, Row, bind, fit, mark, muted, spread, styled

_TICK = 0.25
_REMARK_LINES = 2
_NO_LANES = LaneRow("", "", " ")


class ChainPanel(Panel):
    """The open skill's chain while the author writes; else that of the typed message; else the shown turn's."""

    TITLE = "Chain"
    PURPOSE = "The steps of a turn, as they run."
    BINDINGS = [
        bind(
            "chain.break", "b", "break", "Breakpoint", "Pause before this step, or stop pausing", footer=True
        ),
        bind(
            "chain.fork", "f", "fork", "Fork here", "Run again from this step, in a new session", footer=True
        ),
        bind("chain.file", "o", "open_file", "Open file", "Edit this step's skill", footer=True),
    ]

    def __init__(self, state: AppState, needs_changed: Callable[[], None]) -> None:
        super().__init__(state, needs_changed)
        self._drawn_at, self._typed = 0.0, ""
        self._next_turn: Sequence[ev.ChainNode] = ()
        """The chain that the message being typed would run."""
        self._planned_over: TurnTrace | None = None
        """The turn that it hides. Choosing another puts the plan away."""
        self._shows_turn = False

    def on_mount(self) -> None:
        state = self.state
        state.event_arrived.subscribe(self, self._on_event, immediate=True)
        state.preview_changed.subscribe(self, self._plan_ahead)
        changes = (state.library_changed, state.editor_changed, state.layout_changed, state.settings_changed)
        for signal in (*changes, state.answering.changed):
            signal.subscribe(self, self._redraw_soon, immediate=True)

    def _on_event(self, event: ev.Event) -> None:
        if event.at > self._drawn_at + _TICK:  # The bar of a step that streams keeps growing.
            self._redraw_soon(None)

    def _plan_ahead(self, _: None) -> None:
        typed, self._typed = self._typed, self.state.typed
        if (
            typed == self._typed and not self._next_turn
        ):  # Left-over text must not hide the turn that just ran.
            return
        preview = None if self.state.turn else self.state.preview
        nodes = self.state.workspace.chain(preview.route, self.state.chat_library()) if preview else ()
        planned = nodes if len(nodes) > 1 else ()
        if planned != self._next_turn:
            self._next_turn, self._planned_over = planned, self.state.trace
            self.redraw()
            if planned:
                self.follow(planned[0].step)

    def redraw(self) -> None:
        state = self.state
        if state.trace is not self._planned_over:
            self._next_turn = ()
        written = self._open_chain()
        self._shows_turn = self._due = False
        if self._next_turn and not (state.is_writing and written):
            self.show(list(self._planned_rows(self._next_turn)), "next turn")
        elif written and (state.trace is None or (state.is_writing and not state.turn)):
            self.show(list(self._planned_rows(written)), "as written")
            if not self.list.has_focus:
                self.follow(self._open_skill())
        else:
            self._shows_turn = True
            super().redraw()
            self.follow(state.step and state.step.name)

    def _open_skill(self) -> str | None:
        return next(
            (skill.name for skill in self.state.library.entries if skill.path == self.state.editing), None
        )

    def _open_chain(self) -> list[ev.ChainNode]:
        """The open skill's. While that file has errors, its last good version stands in."""
        library, name = self.state.runnable, self._open_skill()
        skill = library.entries_by_name.get(name or "")
        return planned_nodes(chain_of(library, skill)) if skill else []

    def _planned_rows(self, nodes: Sequence[ev.ChainNode]) -> Iterator[Row]:
        state = self.state
        lanes = draw_lanes({node.step: node.after for node in nodes})
        has_replier = any(node.reply for node in nodes)
        current = self._open_skill() if state.is_writing else None
        labels, llms, models = [], [], []
        for node in nodes:
            replies = len(nodes) > 1 and (node.reply if has_replier else not node.after)
            name = self._label(node.step, [node.step], "bold $text-primary" if node.step == current else "")
            labels.append(styled(name, (" ↩ reply" * replies, "$text-success")))
            llm = planned_llm(state.runnable, node.step, state.options.changed(llm=None))
            llms.append(one_line(llm.rpartition("/")[2] if "," not in llm else llm))
            models.append(one_line(state.answering.model_for(state.options.llm or llm).rpartition("/")[2]))
        # An alias is followed by the model that it leads to, if every row has the room.
        both = [llm if llm == model else f"{llm} → {model}" for llm, model in zip(llms, models, strict=True)]
        room = self.width - len(lanes[nodes[0].step].under if lanes else " ") - 2
        fits = all(label.cell_length + len(text) <= room for label, text in zip(labels, both, strict=True))
        for node, label, text in zip(nodes, labels, both if fits else llms, strict=True):
            line = self._line(node, lanes, mark("waiting"), label, muted(text), _condition(node))
            yield Row(line, self.action_open_file, node.step)

    def subtitle(self, trace: TurnTrace) -> str:
        return f"turn {trace.started.turn}"

    def rows(self, trace: TurnTrace, width: int) -> Iterator[Row]:
        self._drawn_at = trace.elapsed
        stopped = trace.finished is None and self.state.turn is None and self.state.rewound is None
        nodes = [step.node or ev.ChainNode(step=step.name) for step in trace.steps.values()]
        lanes = draw_lanes({node.step: node.after for node in nodes})
        shown = self.state.step
        for node, step in zip(nodes, trace.steps.values(), strict=True):
            status = "interrupted" if stopped and step.status in ("running", "paused") else step.status
            skills = step.started.plan.skills if step.started else ()
            is_shown = len(nodes) > 1 and shown is not None and shown.name == step.name
            style = MUTED if status == "skipped" else ""
            replies = step.name in trace.finished.replied_by if trace.finished else node.reply
            label = styled(
                self._label(step.name, skills, "bold $text-primary" if is_shown else style),
                (" ✎" if step.edits else "", "$text-warning"),
                (" stale" if step.stale else "", "$text-warning"),
                (" ↩ reply" if replies and len(nodes) > 1 else "", "$text-success"),
            )
            # The bars of a chain share one scale. A lone step's gives way to its name.
            cells = width // 4 if len(nodes) > 1 else min(width // 4, width - label.cell_length - 9)
            right = _timing(step, status, trace.elapsed, cells)
            line = self._line(node, lanes, mark(status), label, right, _remark(step))
            yield Row(line, partial(self.inspect, step.name), step.name)

    def _label(self, step: str, skills: Sequence[str], style: str) -> Content:
        has_breakpoint = not self.state.breakpoints.skills.isdisjoint([step, *skills])
        return styled((one_line(" + ".join(skills) or step), style), (" ◆" * has_breakpoint, "$text-error"))

    def _line(
        self,
        node: ev.ChainNode,
        lanes: dict[str, LaneRow] | None,
        glyph: Piece,
        label: Content,
        right: Content,
        remark: str,
    ) -> Content:
        """The remark stands beside the name if it fits, and else beneath it. With no lanes it names the sources."""
        lane = lanes[node.step] if lanes else _NO_LANES
        if lanes is None and node.after:
            remark = join_present(" ", f"after {', '.join(node.after)}", remark)
        left = styled(muted(lane.before), glyph, muted(lane.after), " ", label)
        note = muted(one_line(remark))
        if left.cell_length + note.cell_length + right.cell_length + 3 <= self.width:
            return spread(styled(left, "  ", note), right, self.width)
        line = spread(left, right, self.width)
        if remark:
            parts = note.wrap(max(self.width - len(lane.under) - 2, 8))
            for number, part in enumerate(parts[:_REMARK_LINES], 1):
                more = "…" if number == _REMARK_LINES < len(parts) else ""
                line += "\n" + fit(muted(f"{lane.under}  {part.plain.rstrip()}{more}"), self.width)
        return line

    def on_option_list_option_highlighted(self) -> None:
        if self.list.value and self._shows_turn:
            self.state.show(self.state.trace, self.list.value)

    def action_open_file(self) -> None:
        skill = self.state.library.named.get(self.list.value)
        if skill:
            self.state.open_file(skill.path)

    def action_break(self) -> None:
        from studio.tui.debugger.commands import toggle_skill

        if self.list.value:
            toggle_skill(self.state, self.list.value)

    @spawned
    async def action_fork(self) -> None:
        from studio.tui.sessions.fork_commands import fork_from

        if self.list.value and self._shows_turn:
            await fork_from(self.state, self.list.value)


def _timing(step: StepTrace, status: str, total: float, cells: int) -> Content:
    if status in ("waiting", "skipped"):  # The mark says so, and the remark needs the room.
        return styled()
    if step.started is None or status in ("paused", "interrupted"):
        return styled((status, "$text-warning" if status == "paused" else MUTED))
    end = step.finished.at if step.finished else total
    bar = _bar(step.started.at, end, total, cells) if cells > 1 else ""
    is_recorded = step.attempts and all(
        attempt.finished and attempt.finished.recorded for attempt in step.attempts
    )
    if is_recorded:
        return styled(("recorded", MUTED))
    return styled((bar, mark(status)[1]), (f" {seconds(end - step.started.at):>5}", MUTED))


def _remark(step: StepTrace) -> str:
    if step.skipped is not None:
        return step.skipped
    if step.finished:
        return "no model is ready" if lacks_model(step) else step.finished.error or ""
    return _condition(step.node) if step.node and not step.started else ""


def _condition(node: ev.ChainNode) -> str:
    return node.when and f"if {node.when}"


def _bar(start: float, end: float, total: float, cells: int) -> str:
    """At least one cell, so that the shortest step still shows where it fell."""
    first = min(int(cells * start / total), cells - 1) if total else 0
    last = min(round(cells * end / total), cells) if total else 0
    return (" " * first + "━" * max(last - first, 1)).ljust(cells)
