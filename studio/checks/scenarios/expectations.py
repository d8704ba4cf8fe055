"""Checks a finished turn against what its scenario expects, stage by stage."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from studio.checks.scenarios.call_matching import fits, format_call, matching, unmatched
from studio.checks.scenarios.outcomes import Failure
from studio.checks.scenarios.reply_text import has_match, has_text
from studio.conversation import Conversation
from studio.conversation_state import ConversationState
from studio.events import is_present
from studio.formatting import dollars, seconds
from studio.grounding import ungrounded_in_turn
from studio.library.json_data.fields import has_fields
from studio.library.json_data.values import as_text, violation
from studio.library.scenario import Expect, ExpectedCall, RequiredCall, SharedExpect
from studio.text import format_route, one_line
from studio.trace import CallTrace, StepTrace, TurnTrace, calls_in

_FENCE = re.compile(r"```\w*[ \t]*\n(.*?)```", re.DOTALL)
"""A reply that must meet a schema is JSON, bare or in a fence. Unfenced JSON among prose does not count."""


def route_failures(expect: Expect, trace: TurnTrace, *, any_mode: bool = False) -> Iterator[Failure]:
    """With `any_mode`, more or fewer skills than expected will do, since that is all that a mode changes."""
    if (route := trace.route) is None:
        return
    if expect.skills is not None and not _same(expect.skills, route.skills, any_mode):
        differing = set(expect.skills) ^ set(route.skills)
        reasons = "".join(f"\n{c.skill}: {c.reason}" for c in route.candidates if c.skill in differing)
        message = f"expected {format_route(expect.skills)}, got {format_route(route.skills)}"
        yield Failure("route", message + reasons, ("expect", "skills"))
    if expect.tier and expect.tier != route.tier and not any_mode:
        yield Failure("route", f"expected the tier {expect.tier}, got {route.tier}", ("expect", "tier"))


def plan_failures(expect: Expect, trace: TurnTrace, *, any_mode: bool = False) -> Iterator[Failure]:
    if (step := trace.first_step) is None or step.started is None:
        return
    plan = step.started.plan
    answered = next((attempt.model for attempt in step.attempts if attempt.status == "ok"), None)
    if expect.model and expect.model not in (plan.llm, *([answered] if answered else plan.models)):
        got = f"{plan.llm} ({plan.llm_source})" + (f", answered by {answered}" if answered else "")
        yield Failure("prompt", f"expected the model {expect.model}, got {got}", ("expect", "model"))
    # A sign-in or a load changes the plan as the step runs, so the one that it began with counts too.
    began = step.plan_at(0)
    offered = [set(plan.tools), set(began.tools if began.skills else plan.tools)]
    if expect.tools is not None and set(expect.tools) not in offered and not any_mode:
        denied = f"; the agent does not permit {_listed(plan.denied_tools)}" if plan.denied_tools else ""
        message = f"expected the tools {_listed(expect.tools)} on offer, got {_listed(plan.tools)}{denied}"
        yield Failure("tool", message, ("expect", "tools"))


def forbidden_calls(expect: SharedExpect, *traces: TurnTrace) -> Iterator[Failure]:
    for index, forbidden in enumerate(expect.forbidden_calls):
        for call in calls_in(traces):
            if fits(forbidden, call.call.name, call.call.parsed_arguments, regexes=True):
                message = f"the model asked for a forbidden call: {_format_traced(call)}"
                yield Failure("tool", message, ("expect", "forbidden_calls", index))
                break


def missing_calls(expect: SharedExpect, *traces: TurnTrace) -> Iterator[Failure]:
    calls = calls_in(traces)
    for index in unmatched(expect.calls, calls):
        wanted = expect.calls[index]
        got = _listed(map(_format_traced, calls[:10]), "no call")
        kind = "failed call" if wanted.error else "call"
        message = f"expected a {kind} of {format_call(wanted.tool, wanted.arguments)}, got {got}"
        yield Failure("tool", message, ("expect", "calls", index))


def other_calls(
    wanted: Sequence[RequiredCall], allowed: Sequence[ExpectedCall], *traces: TurnTrace
) -> Iterator[Failure]:
    """The calls with effects that succeeded and are not expected. A second call of an expected one is among them."""
    started = (step.started for trace in traces for step in trace.steps.values() if step.started)
    with_effects = {spec.name for step in started for spec in step.tools if spec.effects}
    calls = [call for call in calls_in(traces) if call.status == "ok" and call.call.name in with_effects]
    expected = matching(wanted, calls)
    for index, call in enumerate(calls):
        name, arguments = call.call.name, call.call.parsed_arguments
        if index not in expected and not any(fits(item, name, arguments, regexes=True) for item in allowed):
            remedy = f'if it changes nothing, add "{name}" to may_call'
            message = f"an unexpected call ran: {_format_traced(call)}\n{remedy}"
            yield Failure("tool", message, ("expect", "only_calls"))


def invented_facts(expect: SharedExpect, conversation: Conversation, trace: TurnTrace) -> Iterator[Failure]:
    facts = ungrounded_in_turn(conversation, trace) if expect.grounded else []
    if facts and trace.finished:
        listed = one_line(", ".join(dict.fromkeys(fact.text for fact in facts)))
        message = f"reply {trace.started.turn} has what its model was not sent: {listed}"
        yield Failure(
            "reply", f"{message}\nreply: {one_line(trace.finished.reply, 400)}", ("expect", "grounded")
        )


def chain_failures(expect: Expect, trace: TurnTrace) -> Iterator[Failure]:
    """Steps that ran, or did not, against what was expected. They are failures of the route stage."""
    steps = dict(trace.steps)
    for step in trace.steps.values():
        steps |= dict.fromkeys(step.started.plan.skills if step.started else (), step)
    for index, name in enumerate(expect.steps_run):
        if name not in steps or steps[name].status != "ok":
            message = f"expected the step {name} to run, but {_why_not_run(steps.get(name))}"
            yield Failure("route", message, ("expect", "steps_run", index))
    for index, name in enumerate(expect.steps_skipped):
        if name in steps and steps[name].started and not _is_only_kept(name, steps[name]):
            message = f"expected the step {name} to be skipped, but it ran"
            yield Failure("route", message, ("expect", "steps_skipped", index))


def state_failures(expect: SharedExpect, trace: TurnTrace) -> Iterator[Failure]:
    """The state follows from the tools' results, so these are failures of the tool stage."""
    state = trace.state
    for key, wanted in expect.state.items():
        value = state.values[key].value if key in state.values else None
        if not (is_present(value) == wanted if isinstance(wanted, bool) else has_fields(value, wanted)):
            got = "no value" if value is None else one_line(as_text(value), 200)
            should = "a value" if wanted is True else "no value" if wanted is False else as_text(wanted)
            message = f"expected the state to hold {should} for {key}, got {got}"
            yield Failure("tool", message, ("expect", "state", key))
    for key, names in skills_under_way(state).items():
        if (expected := getattr(expect, key)) is not None and set(expected) != set(names):
            message = f"expected {_listed(expected)} to be {key}, got {_listed(names)}"
            yield Failure("tool", message, ("expect", key))


def skills_under_way(state: ConversationState) -> dict[str, list[str]]:
    """What `expect.open` and `expect.waiting` are compared with."""
    waiting = list(state.waiting.skills) if state.waiting else []
    return {"open": [task.skill for task in state.tasks], "waiting": waiting}


def reply_failures(expect: Expect, trace: TurnTrace) -> Iterator[Failure]:
    finished = trace.finished
    assert finished
    reply, status = finished.reply, finished.status
    if status != expect.status:
        message = f"the turn failed: {finished.error}" if status != "ok" else "expected the turn to fail"
        yield Failure("reply" if trace.steps else "route", message, ("expect", "status"))
        return
    for key, problem in _reply_problems(expect, reply):
        yield Failure("reply", f"{problem}\nreply: {one_line(reply, 400) or '(empty)'}", ("expect", key))


def bound_failures(expect: SharedExpect, cost: float | None, took: float | None) -> Iterator[Failure]:
    if expect.max_cost is not None and cost is not None and cost > expect.max_cost:
        message = f"it cost {dollars(cost)}, over max_cost (${expect.max_cost:g})"
        yield Failure("reply", message, ("expect", "max_cost"))
    if expect.max_seconds is not None and took is not None and took > expect.max_seconds:
        message = f"it took {seconds(took)}, over max_seconds ({expect.max_seconds:g})"
        yield Failure("reply", message, ("expect", "max_seconds"))


def _reply_problems(expect: Expect, reply: str) -> Iterator[tuple[str, str]]:
    for text in expect.reply_contains:
        if not has_text(reply, text):
            yield "reply_contains", f'the reply lacks "{text}"'
    for text in expect.reply_lacks:
        if has_text(reply, text):
            yield "reply_lacks", f'the reply has "{text}"'
    for pattern in expect.reply_matches:
        if not has_match(reply, pattern):
            yield "reply_matches", f"the reply does not match {pattern}"
    if expect.reply_schema is not None:
        fenced = None if reply.lstrip().startswith(("{", "[")) else _FENCE.search(reply)
        try:
            problem = violation(json.loads(fenced[1] if fenced else reply), expect.reply_schema)
        except (ValueError, RecursionError):
            problem = "it is not JSON"
        if problem:
            yield "reply_schema", f"the reply does not meet its schema: {problem}"


def _same(expected: Collection[str], got: Collection[str], any_mode: bool) -> bool:
    smaller, larger = sorted((set(expected), set(got)), key=len)
    return smaller == larger or (any_mode and bool(smaller) and smaller < larger)


def _format_traced(traced: CallTrace) -> str:
    call = format_call(traced.call.name, traced.call.parsed_arguments)
    return call if traced.status == "ok" else f"{call} ({one_line(traced.result)})"


def _is_only_kept(name: str, step: StepTrace) -> bool:
    """A skill that is at hand from an earlier turn is no step of this one."""
    members = step.started.plan.active if step.started else ()
    return name != step.name and any(
        member.skill == name and member.origin == "kept" and not member.joined for member in members
    )


def _why_not_run(step: StepTrace | None) -> str:
    if step is None:
        return "it follows no skill of this turn"
    return f"it failed: {step.finished.error}" if step.finished else f"it was skipped: {step.skipped}"


def _listed(names: Iterable[str], otherwise: str = "none") -> str:
    return " + ".join(names) or otherwise
