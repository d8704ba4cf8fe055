"""The Models panel: every attempt of every step, the skipped and failed ones too."""

from collections.abc import Iterator
from functools import partial
from textwrap import wrap
from urllib.parse import urlsplit

from studio.formatting import attempt_facts, dollars, progress, seconds
from studio.text import join_present, one_line
from studio.trace import AttemptTrace, StepTrace, TurnTrace
from studio.tui.dialogs import show_text
from studio.tui.panels.panel import Panel
from studio.tui.widgets import MUTED, Row, mark, marked, muted, spread, styled


class ModelsPanel(Panel):
    """Each step's attempts, with their tokens, time and cost."""

    TITLE = "Models"
    PURPOSE = "Each model that is tried, with its tokens and cost."

    def subtitle(self, trace: TurnTrace) -> str:
        return dollars(trace.cost) if trace.attempts else ""

    def rows(self, trace: TurnTrace, width: int) -> Iterator[Row]:
        steps = [step for step in (trace.router, *trace.steps.values()) if step.attempts]
        for step in steps:
            heading = spread((step.name, "bold"), muted(_settings(step)), width)
            yield Row(heading, partial(self._open_step, step))
            for attempt in step.attempts:
                if attempt.status != "skipped" or len(steps) == 1 or step is self.state.step:
                    yield self._attempt(attempt, width)

    def _attempt(self, attempt: AttemptTrace, width: int) -> Row:
        started, finished = attempt.started, attempt.finished
        facts = (
            attempt_facts(finished) if finished else progress(attempt.preparing) if attempt.preparing else ""
        )
        if attempt.status == "skipped":
            brief = one_line(facts.partition(":")[0], 16)
            model = _short_name(attempt.model, width - len(brief) - 3)
            line = spread(styled(mark("skipped"), (f" {model}", MUTED)), muted(brief), width)
        else:
            took = seconds(finished.at - started.at) if started and finished else ""
            model = _short_name(attempt.model, width - 9)
            line = spread(marked(attempt.status, model), muted(took), width)
            line += styled(*((f"\n  {part}", MUTED) for part in wrap(one_line(facts, 3 * width), width - 2)))
        if address := started.address if started else None:
            line += muted(f"\n  at {urlsplit(address).hostname}")
        whole = join_present("\n\n", f"{attempt.model}: {attempt.status}", address, facts, attempt.text)
        return self.row(line, "Attempt", whole)

    def _open_step(self, step: StepTrace) -> None:
        if step.started:
            plan = step.started.plan
            facts = {
                "llm": f"{plan.llm} ({plan.llm_source})",
                "chain": ", ".join(plan.models),
                "temperature": plan.temperature,
                "max_tokens": plan.max_tokens,
                "reasoning": plan.reasoning_effort,
            }
            lines = [f"{name:<13}{'not set' if value is None else value}" for name, value in facts.items()]
            show_text(self.app, step.name, "\n".join(lines))


def _short_name(model: str, room: int) -> str:
    """The name without its provider, if the whole would be cut short."""
    return model if len(model) <= room else model.rpartition("/")[2]


def _settings(step: StepTrace) -> str:
    if step.started is None:
        return ""
    plan = step.started.plan
    heat = None if plan.temperature is None else f"t={plan.temperature:g}"
    return join_present(" ", one_line(plan.llm, 20), heat, plan.max_tokens and f"≤{plan.max_tokens}")
