"""The command that corrects a route by adding the message as an example, a training message or a case."""

from dataclasses import replace
from functools import partial

from studio.authoring.editing.changes import Change
from studio.authoring.editing.examples import add_example, takes_examples_in_description
from studio.authoring.editing.training import teach
from studio.checks.routing.cases import CASES
from studio.errors import InputError
from studio.library.cases import with_cases
from studio.library.skill import Skill
from studio.text import NO_SKILL, format_route, one_line
from studio.tui.dialogs import Choice, pick, question
from studio.tui.editor.api import editor_of
from studio.tui.routing.inspected_message import InspectedMessage, inspect_case, inspect_current
from studio.tui.state import AppState
from studio.tui.widgets import Line, hanging, muted

_BARRED = ("ineligible", "vetoed", "not_routed", "invalid")


async def should_have_gone(state: AppState) -> None:
    inspected, skills = await inspect_current(state), state.runnable.skills
    verdicts = [candidate for candidate in inspected.route.candidates if candidate.skill in skills]
    about = {name: one_line(skill.spec.description) for name, skill in skills.items()}
    verdicts.sort(key=lambda item: (item.verdict in _BARRED, item.skill in inspected.route.skills))
    choices: list[Choice[str | None]] = [
        Choice(item.skill, item.skill, item.reason if item.verdict in _BARRED else about[item.skill])
        for item in verdicts
        if skills[item.skill].spec.routing in ("match", "fallback")
    ]
    fallback = _fallback(state, inspected)
    choices.append(
        Choice(NO_SKILL, None, f"It is out of scope{f', which leaves it to {fallback}' if fallback else ''}.")
    )
    if choice := await pick(
        state.app, f"“{one_line(inspected.case.message, 40)}” should have gone to…", choices
    ):
        await correct(state, inspected, choice.value)


def _fallback(state: AppState, inspected: InspectedMessage) -> str | None:
    skills = state.runnable.skills
    eligible = (item.skill for item in inspected.route.candidates if item.verdict not in _BARRED)
    return next(
        (name for name in eligible if name in skills and skills[name].spec.routing == "fallback"), None
    )


async def correct(state: AppState, inspected: InspectedMessage, name: str | None) -> InspectedMessage | None:
    """Ask how to record that the message belongs to this skill, and do it. Returns how it routes then."""
    skills = state.runnable.skills
    if name and (name not in skills or skills[name].spec.routing not in ("match", "fallback")):
        raise InputError(f"{name} is not chosen by the message, so it can have no example or case.")
    skill, wanted = (skills[name], (name,)) if name else (None, ())
    teachable = skill is not None and skill.spec.routing == "match"
    others = tuple(
        skill
        for skill in inspected.route.skills
        if skill != name and skill in skills and skills[skill].spec.routing == "match"
    )
    answers = ({"e": "Example"} if teachable else {}) | {"t": "Training"}
    if not inspected.case.path:
        answers |= {"c": "Case"} | ({"a": "Case, as well"} if teachable and others else {})
    body = _explanation(inspected, skill, answers, (*others, *wanted))
    answer = await question(state.app, f"Should have gone to {format_route(wanted)}", body, answers)
    if answer is None:
        return None
    if answer == "e" and skill:
        change, rivals = add_example(state.runnable, skill, inspected.case.message)
    elif answer == "t":
        # A bare fallback gets what is left.
        label = wanted if skill and (teachable or skill.spec.examples) else ()
        change, rivals = teach(state.library, [(inspected.case.message, label)], inspected.case.agent), []
    else:
        expect = wanted or tuple(filter(None, [_fallback(state, inspected)]))
        case = replace(inspected.case, expect=(*others, *wanted) if answer == "a" else expect)
        change, rivals = Change({CASES: partial(with_cases, cases=[case])}), []
    editor_of(state).apply(change, save=True)
    if rivals:
        state.notify(f"Removed the same example from {', '.join(rivals)}.")
    now = await inspect_case(state, inspected.case)
    is_listed = answer == "e" and skill and not takes_examples_in_description(skill)
    where = f"the examples of {name}" if is_listed else next(iter(change.edits))
    is_right = name in now.route.skills if name else not others
    state.notify(
        f"Added to {where}. It {'now goes' if is_right else 'still goes'} to {format_route(now.route.skills)}.",
        "information" if is_right else "warning",
    )
    return replace(inspected, route=now.route)


def _explanation(
    inspected: InspectedMessage, skill: Skill | None, answers: dict[str, str], everyone: tuple[str, ...]
) -> list[Line]:
    meanings = {
        "e": "teaches the router, from the skill's own file",
        "t": "teaches the router, from the real messages in training/",
        "c": f"checks that it goes to {f'{skill.name} alone' if skill else NO_SKILL}",
        "a": f"checks that it goes to {format_route(everyone)}",
    }
    if skill and takes_examples_in_description(skill):
        meanings["e"] = "goes into its description, which every host reads"
    lines: list[Line] = [(f"“{one_line(inspected.case.message, 300)}”\n", "bold")]
    lines += [hanging(f"{label:<15}", muted(meanings[key])) for key, label in answers.items()]
    if inspected.case.path:
        lines.append(muted("\nOnce it is taught, this case no longer counts towards accuracy."))
    elif inspected.case.history:
        lines.append(muted("\nA case keeps the turns before it; what teaches stands alone."))
    for verdict in inspected.route.candidates:
        if skill and verdict.skill == skill.name and verdict.verdict in _BARRED:
            lines.append((f"\n! No example will help while {skill.name} {verdict.reason}.", "$text-warning"))
    return lines
