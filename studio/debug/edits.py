"""Checking the edits of a paused turn. None can add a tool, so a step's tools stay within the agent's authority."""

import json
from typing import Any

from studio.conversation_state import ConversationState, KeptSkill, StateValue
from studio.errors import InputError
from studio.library.config import Config
from studio.library.library import Library
from studio.library.schema import Names, Table, split_chain
from studio.library.skill import complexity_of
from studio.messages import ToolCall
from studio.models.client import parse_output
from studio.planning.plan import Plan, PromptPart
from studio.routing.preconditions import clash, failed_precondition
from studio.routing.route import Query, Route, Verdict
from studio.runtime.call_gate import CallRefusedError
from studio.runtime.executor import ToolExecutor
from studio.runtime.route_turn import check_llm
from studio.text import require_known


def edited_prompt(text: str) -> dict[str, object]:
    """The fields of a plan that has this text as its whole prompt."""
    return {"fragments": (PromptPart(id="edited", kind="skill", text=text, asked_by=("the debugger",)),)}


def edited_model(text: str, config: Config) -> dict[str, object]:
    """The fields of a plan that uses this fallback chain."""
    if not split_chain(text):
        raise InputError("name a model or an alias")
    check_llm(text, config)
    return {"llm": text.strip(), "models": tuple(config.expand(text)), "llm_source": "edited while paused"}


def edited_output(text: str, plan: Plan) -> str:
    """An output that no step could have given would only mislead."""
    try:
        return (
            text if plan.output is None else json.dumps(parse_output(text, plan.output), ensure_ascii=False)
        )
    except ValueError as error:
        raise InputError(f"that does not meet the step's output schema: {error}") from None


def checked_call(call: ToolCall, executor: ToolExecutor) -> ToolCall:
    """The call, if the step has its tool and the arguments fit. Its rules and approval come when it is made."""
    try:
        executor.check(call)
    except CallRefusedError as refused:
        raise InputError(str(refused)) from None
    return call


def state_as_text(state: ConversationState) -> str:
    waiting = state.waiting and state.waiting.message
    values = {key: entry.value for key, entry in state.values.items()}
    shown = {"values": values, "open": [task.skill for task in state.tasks], "waiting": waiting}
    return json.dumps(shown, indent=2, ensure_ascii=False)


class _StateEdit(Table):
    values: dict[str, Any] = {}
    open: Names = ()
    waiting: str | None = None


def edited_state(text: str, state: ConversationState, library: Library, turn: int) -> ConversationState:
    """Reads what `state_as_text` writes. The waiting request can be reworded or dropped, but not made up."""
    try:
        edit = _StateEdit.model_validate(json.loads(text))
    except (ValueError, RecursionError):
        raise InputError(
            'write JSON such as {"values": {"key": 1}, "open": ["skill"], "waiting": null}'
        ) from None
    untils = {name: skill.spec.until for name, skill in library.skills.items() if skill.spec.until}
    require_known("context key", edit.values, library.config.context_keys())
    require_known("skill with `until`", edit.open, untils)
    if edit.waiting and not state.waiting:
        raise InputError("no request is waiting; leave `waiting` as null")
    values = {
        key: StateValue(value=value, turn=turn) for key, value in edit.values.items() if value is not None
    }
    values |= {
        key: kept for key, kept in state.values.items() if key in values and values[key].value == kept.value
    }
    kept = {entry.skill: entry.changed(until=None) for entry in state.kept}
    for name in edit.open:
        kept[name] = (kept.get(name) or KeptSkill(skill=name, turn=turn)).changed(until=untils[name])
    return state.changed(
        values=values,
        kept=tuple(kept.values()),
        waiting=state.waiting.changed(message=edit.waiting) if state.waiting and edit.waiting else None,
    )


def edited_route(text: str, route: Route, query: Query, library: Library) -> Route:
    """The route to the skills named, primary first. Preconditions hold here as on every other path."""
    names = tuple(dict.fromkeys(split_chain(text)))
    require_known("valid skill", names, library.skills)
    skills = [library.skills[name] for name in names]
    for index, skill in enumerate(skills):
        clashes = filter(None, (clash(skill, other) for other in skills[:index]))
        if reason := failed_precondition(skill, query, library.config) or next(clashes, None):
            raise InputError(f"{skill.name} {reason}")
    chosen = [
        Verdict(skill=name, verdict="joined" if index else "primary", reason="chosen by an edit of the route")
        for index, name in enumerate(names)
    ]
    others = [
        candidate.changed(verdict="lost", reason=f"{candidate.reason}, but the route was edited")
        if candidate.skill in route.skills
        else candidate
        for candidate in route.candidates
        if candidate.skill not in names
    ]
    return Route(
        skills=names,
        tier="edited",
        category=skills[0].spec.category if skills else None,
        complexity=complexity_of(skills),
        candidates=(*chosen, *others),
    )
