"""Preconditions, which hold for every candidate on every path: hint, trigger, model and chain."""

from studio.library.config import Config
from studio.library.skill import Skill
from studio.routing.route import Query


def failed_precondition(skill: Skill, query: Query, config: Config) -> str | None:
    """Why the skill may not run for this agent, sender and context, or None if it may."""
    spec, audience = skill.spec, config.agents[query.agent].audience
    if spec.audience and audience not in spec.audience:
        has = f"talks to {audience}" if audience else "has no audience"
        return f"is for {' or '.join(spec.audience)}, and agent {query.agent} {has}"
    if spec.sender and query.sender not in spec.sender:
        wrote = f"this is from {query.sender}" if query.sender else "no sender is set"
        return f"is only for messages from {' or '.join(spec.sender)}, and {wrote}"
    if missing := [key for key in spec.requires if key not in query.context]:
        return f"requires context {', '.join(missing)}, which has no value"
    return None


def clash(one: Skill, other: Skill) -> str | None:
    """Why `one` cannot share a prompt with `other`, or None if it can."""
    if other.name in one.spec.conflicts or one.name in other.spec.conflicts:
        return f"conflicts with {other.name}"
    for decision, owner in one.owners.items():
        if other.owners.get(decision, owner) != owner:  # A fragment that both include is sent once.
            return f"owns '{decision}', and so does {other.name}"
    return None
