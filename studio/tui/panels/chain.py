"""The Chain panel: the graph of a turn, each step's state, and when it ran."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from textual.content import Content

from studio import events as ev
from studio.formatting import format_edit, seconds
from studio.text import join_present, one_line
from studio.trace import StepTrace, TurnTrace
from studio.tui.base_app import spawned
from studio.tui.dialogs import show_text
from studio.tui.panels.panel import Panel
from studio.tui.state import AppState
from studio.tui.widgets import MUTED, Row, bind, fit, mark, muted, spread, styled

_KEYS = "b break · f fork"
_TICK = 0.25
_WIDEST_INDENT = 8


class _Branch(NamedTuple):
    """A step with the tree lines that are drawn beside it."""

    step: StepTrace
    lead: str
    """The lines before the step's name."""
    under: str
    """The lines before a remark beneath it."""


class ChainPanel(Panel):
    """The steps of the shown turn, or of the turn that the typed message would start."""

    TITLE = "Chain"
    PURPOSE = "The steps of a turn, as they run."
    BINDINGS = [
        bind("chain.break", "b", "break", "Breakpoint", "Pause before this step, or stop pausing"),
        bind("chain.fork", "f", "fork", "Fork here", "Run again from this step, in a new session"),
    ]

    def __init__(self, state: AppState) -> None:
        super().__init__(state)
        self._drawn_at, self._typed = 0.0, ""
        self._planned: list[StepTrace] = []
        """The chain that the message being typed would run."""
        self._planned_over: TurnTrace | None = None
        """The turn that it hides. Choosing another puts the plan away."""

    def on_mount(self) -> None:
        self.state.event_arrived.subscribe(self, self._on_event, immediate=True)
        self.state.preview_changed.subscribe(self, self._plan_ahead)

    def _on_event(self, event: ev.Event) -> None:
        if event.at > self._drawn_at + _TICK:  # The bar of a step that streams keeps growing.
            self._redraw_soon(None)

    def _plan_ahead(self, _: None) -> None:
        typed, self._typed = self._typed, self.state.typed
        if typed == self._typed and not self._planned:  # Left-over text must not hide the turn that just ran.
            return
        preview = None if self.state.turn else self.state.preview
        nodes = self.state.workspace.chain(preview.route, self.state.chat_library()) if preview else ()
        planned = [StepTrace(node.step, node) for node in nodes] if len(nodes) > 1 else []
        if planned != self._planned:
            self._planned, self._planned_over = planned, self.state.trace
            self.redraw()

    def redraw(self) -> None:
        if self.state.trace is not self._planned_over:
            self._planned = []
        if self._planned:
            self._due = False
            self.border_subtitle = styled("b break" if self.has_focus_within else "next turn")
            self.list.show(self._row(branch, 0.0, self.list.width) for branch in _branches(self._planned))
        else:
            super().redraw()

    def on_descendant_focus(self) -> None:
        self._redraw_soon(None)

    on_descendant_blur = on_descendant_focus

    def subtitle(self, trace: TurnTrace) -> str:
        return _KEYS if self.has_focus_within else f"turn {trace.started.turn}"

    def rows(self, trace: TurnTrace, width: int) -> Iterator[Row]:
        self._drawn_at = trace.elapsed
        stopped = trace.finished is None and self.state.turn is None and self.state.rewound is None
        for branch in _branches(trace.steps.values()):
            yield self._row(branch, trace.elapsed, width, stopped)

    def _row(self, branch: _Branch, total: float, width: int, stopped: bool = False) -> Row:
        step = branch.step
        status = "interrupted" if stopped and step.status in ("running", "paused") else step.status
        skills = step.started.plan.skills if step.started else ()
        left = styled(
            (branch.lead, MUTED),
            mark(status),
            (f" {' + '.join(skills) or step.name}", MUTED if status == "skipped" else ""),
            (" ◆" if self.state.debugger.breakpoints.skills & {step.name, *skills} else "", "$text-error"),
            (" ✎" if step.edits else "", "$text-warning"),
        )
        # The bars of a chain share one scale. A lone step's gives way to its name.
        cells = max(width - 26, width // 5)
        if not branch.lead and len(skills) > 1 and self.state.trace and len(self.state.trace.steps) == 1:
            cells = min(cells, width - left.cell_length - 7)
        is_crowded = cells < 0 and status in ("ok", "running")
        line = spread(left, "" if is_crowded else _timing(step, status, total, cells), width)
        if remark := _remark(step):
            line += "\n" + fit(muted(branch.under + one_line(remark)), width)
        return Row(line, partial(self._open, step), step.name)

    def on_option_list_option_highlighted(self) -> None:
        if self.list.value and not self._planned:
            self.state.show(self.state.trace, self.list.value)

    def _open(self, step: StepTrace) -> None:
        node = step.node or ev.ChainNode(step=step.name)
        facts = [
            node.after and f"After: {', '.join(node.after)}",
            node.when and f"When: {node.when}",
            step.skipped and f"Skipped: {step.skipped}",
            step.finished and step.finished.error and f"Failed: {step.finished.error}",
            *(
                f"✎ {format_edit(edit)}" + (f"\n  was: {edit.before}" if edit.before else "")
                for edit in step.edits
            ),
            step.text and f"\n{step.text}",
        ]
        show_text(self.app, f"{step.name}: {step.status}", join_present("\n", *facts).strip())

    def action_break(self) -> None:
        from studio.tui.debugger.commands import toggle_skill

        if self.list.value:
            toggle_skill(self.state, self.list.value)

    @spawned
    async def action_fork(self) -> None:
        from studio.tui.sessions.fork_commands import fork_from

        if self.list.value and not self._planned:
            await fork_from(self.state, self.list.value)


def _timing(step: StepTrace, status: str, total: float, cells: int) -> Content:
    if step.started is None or status in ("paused", "interrupted"):
        return styled((status, "$text-warning" if status == "paused" else MUTED))
    end = step.finished.at if step.finished else total
    bar = _bar(step.started.at, end, total, cells) if cells > 1 else ""
    is_recorded = step.attempts and all(
        attempt.finished and attempt.finished.recorded for attempt in step.attempts
    )
    took = "rec." if is_recorded else seconds(end - step.started.at)
    return styled((bar, mark(status)[1]), (f" {took:>5}", MUTED))


def _remark(step: StepTrace) -> str:
    if step.skipped is not None:
        return step.skipped
    if step.finished:
        return step.finished.error or ""
    if step.node is None or step.started:
        return ""
    joins = f"joins {', '.join(step.node.after)}" if len(step.node.after) > 1 else ""
    return join_present(" ", joins, step.node.when and f"if {step.node.when}")


def _branches(steps: Iterable[StepTrace]) -> Iterator[_Branch]:
    """Each step under its source. A join goes after its sources, under the step where they parted."""
    paths: dict[str, tuple[str, ...]] = {}
    children: dict[str | None, list[StepTrace]] = defaultdict(list)
    for step in steps:
        sources = [paths[name] for name in (step.node.after if step.node else ()) if name in paths]
        shared = tuple(names[0] for names in zip(*sources, strict=False) if len(set(names)) == 1)
        paths[step.name] = (*shared, step.name)
        children[shared[-1] if shared else None].append(step)
    stack = [_Branch(step, "", "") for step in reversed(children[None])]
    while stack:
        step, lead, under = stack.pop()
        below = children[step.name]
        yield _Branch(step, lead, under + ("│ " if below else "  "))
        stem = under[-_WIDEST_INDENT:]
        for child in reversed(below):
            is_last, is_join = child is below[-1], bool(child.node and len(child.node.after) > 1)
            corner = ("╘═" if is_last else "╞═") if is_join else ("╰ " if is_last else "├ ")
            stack.append(_Branch(child, stem + corner, stem + ("  " if is_last else "│ ")))


def _bar(start: float, end: float, total: float, cells: int) -> str:
    """At least one cell, so that the shortest step still shows where it fell."""
    first = min(int(cells * start / total), cells - 1) if total else 0
    last = min(round(cells * end / total), cells) if total else 0
    return (" " * first + "━" * max(last - first, 1)).ljust(cells)
