"""Text that is written twice, and decisions that two parts of one prompt both claim."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from studio.authoring.lint.competitors import COMPARED, CompetitorIndex
from studio.library.diagnostics import Diagnostic
from studio.library.folder import CONFIG
from studio.library.library import Library
from studio.library.skill import Fragment, Skill

SHORTEST_PARAGRAPH = 60

_BLANK_LINE = re.compile(r"\n[ \t]*\n")
_ONE_OWNER = "give the decision one owner"


def check_repeats(library: Library) -> Iterator[Diagnostic]:
    """A SKILL.md is left alone: it must stand by itself on hosts that have no fragments."""
    users: dict[str, dict[Skill, str]] = defaultdict(dict)
    for skill in (*library.fragments.values(), *library.skills.values()):
        for paragraph in () if skill.is_markdown else _BLANK_LINE.split(skill.spec.prompt):
            if len(key := " ".join(paragraph.split())) >= SHORTEST_PARAGRAPH:
                users[key][skill] = paragraph.strip()
    for key, places in users.items():
        if len(places) > 1:
            yield from _repeated(key, places)


def _repeated(key: str, places: dict[Skill, str]) -> Iterator[Diagnostic]:
    whole = (skill for skill in places if skill.spec.prompt.split() == key.split())
    fragment = next((skill for skill in whole if isinstance(skill, Fragment)), None)
    first = [place.name for place in places][:4]
    for skill, paragraph in places.items():
        if skill is fragment:
            continue
        others = [name for name in first if name != skill.name][:3]
        more = len(places) - 1 - len(others)
        message = (
            f"this paragraph is the fragment {fragment.name}; write {{{{{fragment.name}}}}} in its place"
            if fragment
            else f"this paragraph is also in {', '.join(others)}{f' and {more} more' * bool(more)}; extract a fragment"
        )
        start = re.split(r'[\n"\\]', paragraph)[0]
        problem = skill.document.warning("repeated-paragraph", message, ("prompt",), start)
        yield replace(problem, subject=paragraph)


def check_owners(competitors: CompetitorIndex) -> Iterator[Diagnostic]:
    library, owners = competitors.library, defaultdict(list)
    for skill in competitors.routed:
        for decision in skill.owners:
            owners[decision].append(skill)
    for skill in competitors.agents:
        for index, decision in enumerate(dict.fromkeys([*skill.spec.owns, *skill.owners])):
            if message := _other_owner(competitors, skill, decision, owners[decision]):
                at = ("owns", index) if decision in skill.spec.owns else ("include",)
                yield skill.settings_file.warning("shared-decision", message, at, decision)
    for name, agent in library.config.agents.items():
        for decision in agent.owns:
            if channel := _channel_owning(library, decision):
                message = f"the channel {channel} owns '{decision}' too, in the same prompt; {_ONE_OWNER}"
                key = ("agents", name, "owns")
                yield library.parsed_files[CONFIG].warning("shared-decision", message, key, decision)


def _channel_owning(library: Library, decision: str) -> str | None:
    return next((name for name, channel in library.config.channels.items() if decision in channel.owns), None)


def _other_owner(
    competitors: CompetitorIndex, skill: Skill, decision: str, owners: list[Skill]
) -> str | None:
    library, agents = competitors.library, competitors.agents[skill]
    parts = [f"the persona of {name}" for name, agent in agents.items() if decision in agent.owns]
    parts += [f"the channel {channel}"] if (channel := _channel_owning(library, decision)) else []
    included = [part for part in library.needed_by(skill)[1:] if part.name != skill.owners[decision]]
    parts += [f"{other.name}, which it includes," for other in included if decision in other.spec.owns]
    if parts:
        return f"{parts[0]} owns '{decision}' too, in the same prompt; {_ONE_OWNER}"
    for other in owners[:COMPARED] if skill.spec.routing != "never" else ():
        if other.owners[decision] != skill.owners[decision] and competitors.compose(skill, other):
            return (
                f"{other.name} owns '{decision}' too, so a message for both gets only one; "
                f"{_ONE_OWNER}, or name it in `conflicts` if that is meant"
            )
    return None
