"""The Tools panel: the step's composed tool set, what was denied, and each call with the rules that it met."""

import json
from collections.abc import Iterator
from functools import partial

from textual.content import Content

from studio.events import RuleCheck
from studio.formatting import format_rule, pretty_json
from studio.messages import ToolSpec
from studio.planning.plan import Plan
from studio.text import join_present, one_line
from studio.trace import CallTrace, TurnTrace
from studio.tui.dialogs import show_text
from studio.tui.panels.origins import bringers_of, story_of
from studio.tui.panels.panel import Panel, status_line
from studio.tui.widgets import Row, fit, join_lines, marked, muted, note, styled

_APPROVALS = {"auto": "", "ask": "needs approval", "confirm": "user confirms"}
_ORIGINS = {
    "always": "via always-on skill",
    "routed": "via routed skill",
    "kept": "via kept skill",
    "loaded": "via loaded skill",
}


class ToolsPanel(Panel):
    """The calls of the shown step, then the tools that it was offered or denied."""

    TITLE = "Tools"
    PURPOSE = "The step's tools and its calls."

    def subtitle(self, trace: TurnTrace) -> str:
        return self.state.step.name if self.state.step and len(trace.steps) > 1 else ""

    def rows(self, trace: TurnTrace, width: int) -> Iterator[Row]:
        step = self.state.step
        if step is None or step.started is None:
            return
        plan, called = step.started.plan, {call.call.name for call in step.calls}
        for call in step.calls:
            yield self._call(call, plan, trace, width)
        offered = [spec for spec in step.started.tools if spec.name not in called]
        for spec in sorted(offered, key=lambda spec: spec.name not in plan.tools):
            label = join_present(", ", _origin(plan, spec.name) or "offered", _APPROVALS[spec.approval])
            open_spec = partial(self._open_spec, spec, _stories(plan, spec.name, trace))
            yield Row(status_line("waiting", spec.name, label, width), open_spec)
        for name in plan.denied_tools:
            why = f"A selected skill asks for {name}, but it is not among the tools of [agents.{plan.agent}] in studio.toml."
            yield self.row(status_line("denied", name, "not allowed", width), name, why)
        if not (step.calls or step.started.tools or plan.denied_tools):
            yield note("None: no selected skill asks for a tool.")

    def _call(self, made: CallTrace, plan: Plan, trace: TurnTrace, width: int) -> Row:
        call = made.call
        if made.loaded_skill:
            line = status_line("ok", f"{call.name} {made.loaded_skill}", _outcome(made), width)
            return self.row(line, call.name, made.result)
        label = join_present(", ", _origin(plan, call.name), _outcome(made))
        arguments = [f"→ {call.arguments}"] if call.arguments not in ("", "{}") else []
        # The mark of "waiting" is that of a tool which was only offered.
        status = "paused" if made.status == "waiting" else made.status
        lines = [status_line(status, call.name, label, width, *arguments), *_check_lines(made, width)]
        result = made.detail or made.result
        if result not in ("", "{}"):
            lines.append(fit(muted(f"  ← {one_line(result)}"), width))
        checks = [f"rule: {format_rule(check)}" for check in made.rules]
        checks += [f"ask_if: {format_rule(made.ask_if)}"] if made.ask_if else []
        sections = {
            "Arguments": pretty_json(call.arguments or "{}"),
            "Checked": "\n".join(checks),
            f"Result ({made.status}, {made.source})": pretty_json(made.result),
            "Not told to the model": made.detail,
            "Brought by": _stories(plan, call.name, trace),
        }
        whole = "\n\n".join(f"{heading}\n{text}" for heading, text in sections.items() if text)
        return self.row(join_lines(lines), call.name, whole)

    def _open_spec(self, spec: ToolSpec, stories: str) -> None:
        schema = json.dumps(spec.parameters, indent=2, ensure_ascii=False, default=str)
        facts = f"Source: {spec.source}. Approval: {spec.approval}."
        brought = stories and f"Brought by\n{stories}"
        show_text(self.app, spec.name, join_present("\n\n", spec.description, facts, brought, schema))


def _origin(plan: Plan, tool: str) -> str:
    """Empty for a later step's tools, and for those of the engine."""
    return next((_ORIGINS[member.origin] for member in bringers_of(plan, tool)), "")


def _stories(plan: Plan, tool: str, trace: TurnTrace) -> str:
    return "\n".join(story_of(member, trace) for member in bringers_of(plan, tool))


def _outcome(made: CallTrace) -> str:
    if made.status != "ok":
        return made.status
    return "called" if made.source == "live" else made.source


def _check_lines(made: CallTrace, width: int) -> Iterator[Content]:
    """Each rule and `ask_if`, with the values that it tested."""

    def lines(status: str, prefix: str, check: RuleCheck) -> Iterator[Content]:
        yield fit(styled("  ", marked(status, prefix, one_line(check.expression))), width)
        tested = [f"{path} = {value}" for path, value in check.tested.items()]
        for text in filter(None, [*tested, check.error]):
            yield fit(muted(f"    {one_line(text)}"), width)

    for check in made.rules:
        yield from lines("ok" if check.held else "failed", "", check)
    if made.ask_if:
        asks = made.ask_if.held or made.ask_if.error
        yield from lines("asking" if asks else "skipped", "ask_if ", made.ask_if)
