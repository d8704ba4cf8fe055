"""Which skills make up a chain."""

from collections.abc import Sequence

from studio.library.library import Library
from studio.library.reachable import reachable
from studio.library.skill import Skill


def chain_of(library: Library, skill: Skill) -> list[Skill]:
    """The skills that `after` links to this one, each after its sources. A cycle starts at its first name."""
    named = library.entries_by_name
    if named.get(skill.name) is not skill:  # Another file has its name.
        return [skill]
    members, unvisited = {skill.name}, [skill.name]
    while unvisited:
        name = unvisited.pop()
        linked = {*named[name].spec.after, *(follower.name for follower in library.followers.get(name, ()))}
        fresh = (linked & named.keys()) - members
        members |= fresh
        unvisited += fresh
    waiting = {name: members.intersection(named[name].spec.after) for name in sorted(members)}
    ordered: list[Skill] = []
    while waiting:
        ready = [name for name, sources in waiting.items() if waiting.keys().isdisjoint(sources)]
        for name in ready or [next(iter(waiting))]:
            ordered.append(named[name])
            del waiting[name]
    return ordered


def loose_ends(library: Library, skill: Skill) -> list[str]:
    """The last steps of the chain's other branches: nothing follows them, and they do not follow this skill."""
    own, ends = {skill.name}, []
    for member in chain_of(library, skill):
        if own.intersection(member.spec.after):
            own.add(member.name)
        if member.name not in own and member.name not in library.followers:
            ends.append(member.name)
    return ends


def last_steps(library: Library, first: Skill) -> list[Skill]:
    """Those of a chain that nothing follows."""
    return [step for step in steps_from(library, first) if step.name not in library.followers]


def steps_from(library: Library, first: Skill) -> list[Skill]:
    return reachable([first], lambda step: library.followers.get(step.name, ()))


def repliers(library: Library, names: Sequence[str]) -> list[Skill]:
    """The steps that give the reply in the chains of these skills: those with `reply`, else the first."""
    named = library.entries_by_name
    members = {step.name: step for name in names if name in named for step in chain_of(library, named[name])}
    chosen = [step for step in members.values() if step.spec.reply]
    return chosen or [step for step in members.values() if not step.spec.after]


def relieved_of_reply(library: Library, after: Sequence[str]) -> list[Skill]:
    """Those from which a new step takes over: each replies by default, or is a last step that it follows."""
    return [
        step
        for step in repliers(library, after)
        if not step.spec.reply or (step.name in after and step.name not in library.followers)
    ]
