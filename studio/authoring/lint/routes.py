"""Triggers and examples whose messages go to another skill."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from studio.authoring.lint.competitors import COMPARED, CompetitorIndex, has_stricter_preconditions
from studio.library.diagnostics import Diagnostic
from studio.library.skill import Skill
from studio.library.triggers import MatchText, Trigger, TriggerMatch, best_match, regex_source
from studio.text import one_line

if TYPE_CHECKING:
    from studio.routing.route import Route
    from studio.routing.router import Router

_VERDICTS = 40_000
"""A route weighs every skill, so the more skills there are, the fewer examples the router is given."""


def check_shadows(competitors: CompetitorIndex) -> Iterator[Diagnostic]:
    users: dict[str, list[Skill]] = defaultdict(list)
    for skill in competitors.matching:
        for index, trigger in enumerate(skill.triggers):
            subject, source = _sample(trigger), regex_source(trigger.text)
            earlier = users[f"/{source}/" if source else trigger.phrase]
            message = _equal(competitors, skill, earlier) or _shadow(competitors, skill, subject, trigger)
            if message:
                yield skill.settings_file.warning("shadowed-trigger", message, ("triggers", index))
            earlier.append(skill)


def _equal(competitors: CompetitorIndex, skill: Skill, earlier: list[Skill]) -> str | None:
    for other in earlier[:COMPARED]:
        is_settled = (
            other.spec.priority != skill.spec.priority
            or has_stricter_preconditions(other, skill)
            or has_stricter_preconditions(skill, other)
        )
        if competitors.meet(skill, other) and not is_settled:
            return (
                f"{other.name} has this trigger too, so only their examples tell them apart; "
                "keep it in one, set a `priority`, or make one of them more specific"
            )
    return None


def _sample(trigger: Trigger) -> MatchText:
    """The shortest message that the trigger is for. For a regex it is a guess, which the caller tries."""
    if (source := regex_source(trigger.text)) is None:
        return MatchText(trigger.text)
    return MatchText(re.sub(r"\\b|[$^]", "", re.sub(r"\.[*+]\??|\\s[*+]?", " ", source)))


def _shadow(competitors: CompetitorIndex, skill: Skill, subject: MatchText, trigger: Trigger) -> str | None:
    if not (own := trigger.search(subject)):
        return None
    if veto := best_match(skill.vetoes, subject):
        return f"its own `unless` {_quoted(veto.trigger)} vetoes this trigger; narrow that, or remove this"
    for other, hit in competitors.hits(skill, subject):
        if has_stricter_preconditions(other, skill):
            continue
        theirs = f"{other.name}'s trigger {_quoted(hit.trigger)}"
        if other.spec.priority > skill.spec.priority:
            return (
                f"{theirs} matches this too, and its higher priority wins; "
                f"raise `priority` here to {other.spec.priority}, or add this phrase to its `unless`"
            )
        if _beats(other, hit, skill, own) and not competitors.compose(skill, other):
            return f"{theirs} matches this too and wins; set a `priority`, or make one of them more specific"
    return None


def _beats(one: Skill, hit: TriggerMatch, other: Skill, other_hit: TriggerMatch) -> bool:
    mine, theirs = (one.spec.priority, hit.specificity), (other.spec.priority, other_hit.specificity)
    return mine > theirs or (mine == theirs and one.name < other.name)


def check_examples(competitors: CompetitorIndex, router: "Router | None") -> Iterator[Diagnostic]:
    examples = [
        (skill, index, MatchText(text))
        for skill in competitors.matching
        for index, text in enumerate(skill.spec.examples)
    ]
    users = defaultdict(list)
    for skill, _, subject in examples:
        users[subject.folded.rstrip(".?! ")].append(skill)
    room = _VERDICTS // max(len(competitors.library.entries), 100)
    for number, (skill, index, subject) in enumerate(sorted(examples, key=lambda example: example[1])):
        sharers = users[subject.folded.rstrip(".?! ")]
        message = _taken(competitors, skill, subject) or _shared(competitors, skill, sharers)
        if not message and router and number < room:
            message = _misrouted(competitors, router, skill, subject.text)
        if message:
            yield skill.settings_file.warning("example-routes-elsewhere", message, ("examples", index))


def _taken(competitors: CompetitorIndex, skill: Skill, subject: MatchText) -> str | None:
    if veto := best_match(skill.vetoes, subject):
        return f"its own `unless` {_quoted(veto.trigger)} vetoes this example; narrow that, or reword this"
    for other, hit in competitors.hits(skill, subject):
        own = best_match(skill.triggers, subject)
        if not own or (_beats(other, hit, skill, own) and not competitors.compose(skill, other)):
            return (
                f"{other.name}'s trigger {_quoted(hit.trigger)} claims this example, so it may route there; "
                "narrow that trigger, add a more specific one here, or reword the example"
            )
    return None


def _shared(competitors: CompetitorIndex, skill: Skill, users: list[Skill]) -> str | None:
    for other in users[:COMPARED]:
        if competitors.meet(skill, other) and not (
            has_stricter_preconditions(other, skill) and other.spec.priority > skill.spec.priority
        ):
            return f"{other.name} has this example too, so it may route there; keep it in one of them"
    return None


def _misrouted(competitors: CompetitorIndex, router: "Router", skill: Skill, example: str) -> str | None:
    if not (agent := next(iter(competitors.agents[skill]), None)):
        return None
    route = route_own_words(router, skill, agent, example)
    if skill.name in route.skills or not route.skills or route.tier in ("fallback", "always"):
        return None
    return f"this example routes to {route.skills[0]}; reword it, or add more examples like it"


def route_own_words(router: "Router", skill: Skill, agent: str, text: str) -> "Route":
    """Route a first message from a sender, and with context, that meet the skill's preconditions."""
    from studio.routing.route import Query

    query = Query(text, agent, sender=next(iter(skill.spec.sender), None), context=skill.spec.requires)
    return router.route(replace(query, previous=(), explain=(), evidence=False))


def _quoted(trigger: str) -> str:
    return f'"{one_line(trigger, 60)}"'
