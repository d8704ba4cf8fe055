"""The text of a scenario that expects what a conversation did."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from studio.checks.scenarios.attachments import saved_path
from studio.checks.scenarios.expectations import skills_under_way
from studio.checks.scenarios.rule_expectations import refused_by_rules
from studio.conversation_state import ConversationState
from studio.events import is_present
from studio.library.config import Config
from studio.library.json_data.values import as_text
from studio.library.toml.literals import fits_toml, toml_value, wrapped_pair
from studio.library.tool_table import Tool
from studio.messages import Message
from studio.planning.catalog import LOAD_SKILL
from studio.planning.compose import CONFIRM_CALL
from studio.replay.recording import RecordedCall
from studio.replay.recording_file import RecordedTurn
from studio.runtime.session_tools import SESSION_TOOLS
from studio.trace import TurnTrace

_SETUP = ("agent", "channel", "sender", "mode", "llm", "context", "fixtures", "approve", "leave_waiting")
_ENGINE_TOOLS = (LOAD_SKILL, CONFIRM_CALL)
_REFERENCE = re.compile(r"(?<![\w-])(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{3,24}(?![\w-])")


def scenario_text(
    family: str,
    turns: Sequence[tuple[RecordedTurn, TurnTrace]],
    config: Config,
    history: Sequence[Message] = (),
) -> str:
    """Texts come from each recording, which may be redacted. Its trace gives only names and statuses."""
    entries = [_turn(recorded, trace, config) for recorded, trace in turns]
    shared = {
        key: entries[0][key]
        for key in _SETUP
        if key in entries[0] and all(entry.get(key) == entries[0][key] for entry in entries)
    }
    blocks = [_pairs({"family": family, **shared})]
    blocks += ["[[history]]\n" + _pairs({"role": said.role, "content": said.content}) for said in history]
    for entry in entries:
        expect = {f"expect.{key}": value for key, value in entry.pop("expect").items()}
        own = {key: entry[key] for key in entry if key not in shared}
        blocks.append(f"[[turns]]\n{_pairs(own | expect)}")
    return "\n".join(blocks)


def _turn(recorded: RecordedTurn, trace: TurnTrace, config: Config) -> dict[str, Any]:
    options = recorded.options
    # `expect.skills` covers what was loaded, and holds in every mode.
    calls = [
        call for step in recorded.steps.values() for call in step.calls if call.name not in _ENGINE_TOOLS
    ]
    # A value under [context] would outrank the one that a tool sets, so the recording keeps those.
    settable = {key for tool in config.tools.values() for key in tool.sets}
    found = (entry for entry in recorded.context if not entry.error and entry.key not in settable)
    context = {entry.key: entry.value for entry in found} | options.context
    context = {key: False if value is None else value for key, value in context.items()}
    staff = options.staff
    held = [call for call in trace.state.held if call not in trace.started.state.held]
    entry = {
        "message": recorded.message,
        "staff": staff.kind if staff and staff.kind != "reply" else None,
        "staff_reply": staff.text if staff and staff.kind == "reply" else None,
        "attach": [saved_path(item) for item in recorded.attachments],
        **options.model_dump(include={"channel", "sender", "hint", "mode", "llm"}),
        "agent": trace.started.agent,
        "context": {key: value for key, value in context.items() if fits_toml(value)},
        "fixtures": list(_fixtures(calls, config)),
        "approve": _approved(recorded, trace),
        "leave_waiting": list(dict.fromkeys(call.call.name for call in held if call.waits_for == "staff")),
        "expect": _expect(recorded, trace, calls),
    }
    keys = ("message", "staff", "staff_reply", "attach", "hint", *_SETUP, "expect")
    pressed = {} if options.confirm is None else {"confirm": options.confirm}
    return {key: entry[key] for key in keys if entry[key]} | pressed | {"expect": entry["expect"]}


def _approved(recorded: RecordedTurn, trace: TurnTrace) -> list[str]:
    """The tools that ran, and would have asked."""
    asking = {name for name, spec in recorded.tools.items() if spec.approval == "ask"}
    ran = [call for call in trace.calls if call.ran]
    if trace.started.options.staff:
        ran = ran[1:]  # Staff approved that one, by this turn.
    names = (call.call.name for call in ran if call.call.name in asking or (call.ask_if and call.ask_if.held))
    return list(dict.fromkeys(names))


def _expect(recorded: RecordedTurn, trace: TurnTrace, calls: list[RecordedCall]) -> dict[str, Any]:
    """What another model should do as well: not its wording, but the references that tools gave it."""
    assert trace.finished
    later = list(trace.steps.values())[1:]
    replies = (answer.text for name in trace.finished.replied_by for answer in recorded.steps[name].answers)
    given = {word for call in calls if call.status == "ok" for word in _REFERENCE.findall(call.result)}
    quoted = [word for text in replies for word in _REFERENCE.findall(text) if word in given]
    found = {
        "calls": [_expected_call(call) for call in calls],
        "refused": list(dict.fromkeys(call.name for call in refused_by_rules([trace]))),
        "guards": [trace.guard_hit.guard] if trace.guard_hit else [],
        "steps_run": [step.name for step in later if step.status == "ok"],
        "steps_skipped": [step.name for step in later if step.status == "skipped"],
        "reply_contains": [word for word in dict.fromkeys(quoted) if word in trace.finished.reply][:3],
        "status": "failed" if trace.finished.status == "failed" else None,
    }
    expect: dict[str, Any] = {} if recorded.route is None else {"skills": list(recorded.route)}
    expect |= {key: value for key, value in found.items() if value}
    before, after = _state_expected(trace.started.state), _state_expected(trace.state)
    after["state"] = dict.fromkeys(before["state"], False) | after["state"]
    return expect | {key: value for key, value in after.items() if value != before[key]}


def _state_expected(state: ConversationState) -> dict[str, Any]:
    """Which keys have a value, and not what it is, since that may be private."""
    present = {key: is_present(entry.value) for key, entry in state.values.items()}
    held = [call.call.name for call in state.held]
    return {"state": present, **skills_under_way(state), "held": held, "handed_off": bool(state.handed_off)}


def _expected_call(made: RecordedCall) -> Any:
    """Prose is left out of the arguments, since no two runs word it alike."""
    arguments = {
        key: value
        for key, value in made.call.parsed_arguments.items()
        if isinstance(value, int | float | str) and fits_toml(value) and " " not in str(value)
    }
    details = {"arguments": arguments, "error": made.status == "error"}
    details = {key: value for key, value in details.items() if value}
    return {"tool": made.name, **details} if details else made.name


def _fixtures(calls: list[RecordedCall], config: Config) -> Iterator[dict[str, Any]]:
    """Fixtures for the calls, so that a live run, whose arguments will differ a little, gets the same answers."""
    for name in dict.fromkeys(call.name for call in calls):
        own, declared = [call for call in calls if call.name == name], config.tools.get(name, Tool())
        results = {(call.status, call.result) for call in own}
        is_fixed = declared.returns is not None and results == {("ok", as_text(declared.returns))}
        if is_fixed or (name in SESSION_TOOLS and not declared.handler):
            continue
        if any(call.status == "error" and call.error is None for call in own):
            continue  # Sessions before version 0.3 lack the reason, so only the recording can answer.
        if len(results) == 1:
            yield {"tool": name, **_answer(own[0])}
        elif len({made.call.identity for made in own}) == len(own):
            # Otherwise equal calls had different results, which only the recording can tell apart.
            ordered = sorted(own, key=lambda made: -len(as_text(made.call.parsed_arguments)))
            if all(fits_toml(made.call.parsed_arguments) for made in own):
                for made in ordered:
                    yield {"tool": name, "arguments": made.call.parsed_arguments, **_answer(made)}


def _answer(call: RecordedCall) -> dict[str, Any]:
    if call.status == "error":
        return {"error": call.error}
    value = toml_value(call.result)
    return {"returns": value if as_text(value) == call.result else call.result}


def _pairs(table: dict[str, Any]) -> str:
    return "".join(f"{wrapped_pair(tuple(key.split('.')), value)}\n" for key, value in table.items())
