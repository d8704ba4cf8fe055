"""Checks what rules, guards and held calls did against what a scenario expects."""

from collections.abc import Iterable, Iterator, Sequence

from studio.checks.scenarios.call_matching import fits, format_call
from studio.checks.scenarios.outcomes import Failure
from studio.library.scenario import ExpectedCall, SharedExpect
from studio.messages import ToolCall
from studio.trace import TurnTrace, calls_in


def rule_failures(expect: SharedExpect, *traces: TurnTrace) -> Iterator[Failure]:
    yield from _state_failures(expect, traces)
    refused = refused_by_rules(traces)
    for index, wanted in enumerate(expect.refused):
        if not any(_fits(wanted, call) for call in refused):
            message = (
                f"expected a rule to refuse {_format([wanted])}, and rules refused {_format_calls(refused)}"
            )
            yield Failure("tool", message, ("expect", "refused", index))
    hits = [trace.guard_hit for trace in traces if trace.guard_hit]
    if expect.guards is not None and set(expect.guards) != {hit.guard for hit in hits}:
        got = " + ".join(f"{hit.guard} ({hit.reason})" for hit in hits) or "none"
        wanted_guards = " + ".join(expect.guards) or "no guard"
        yield Failure("reply", f"expected {wanted_guards} to hit, got {got}", ("expect", "guards"))


def refused_by_rules(traces: Iterable[TurnTrace]) -> list[ToolCall]:
    return [call.call for call in calls_in(traces) if not all(check.held for check in call.rules)]


def _state_failures(expect: SharedExpect, traces: Sequence[TurnTrace]) -> Iterator[Failure]:
    state = traces[-1].state
    held = [call.call for call in state.held]
    if expect.held is not None and not _are_the_same(expect.held, held):
        message = f"expected {_format(expect.held)} to wait for a person, got {_format_calls(held)}"
        tools = {wanted.tool for wanted in expect.held}
        settled = [call.call for call in calls_in(traces) if call.ran] + refused_by_rules(traces)
        is_omission = not held and tools.isdisjoint(call.name for call in settled)
        yield Failure("tool", message, ("expect", "held"), is_omission=is_omission)
    if expect.handed_off is not None and expect.handed_off != bool(state.handed_off):
        who = "staff" if expect.handed_off else "the agent"
        yield Failure("tool", f"expected {who} to have the conversation", ("expect", "handed_off"))


def _are_the_same(wanted: Sequence[ExpectedCall], calls: Sequence[ToolCall]) -> bool:
    is_each_met = all(any(_fits(item, call) for call in calls) for item in wanted)
    is_each_wanted = all(any(_fits(item, call) for item in wanted) for call in calls)
    return len(wanted) == len(calls) and is_each_met and is_each_wanted


def _fits(wanted: ExpectedCall, call: ToolCall) -> bool:
    return fits(wanted, call.name, call.parsed_arguments, regexes=True)


def _format(wanted: Iterable[ExpectedCall]) -> str:
    return " + ".join(format_call(item.tool, item.arguments) for item in wanted) or "no call"


def _format_calls(calls: Iterable[ToolCall]) -> str:
    return " + ".join(format_call(call.name, call.parsed_arguments) for call in calls) or "no call"
