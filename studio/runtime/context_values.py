"""Resolving a turn's context: the values that skills require or name."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, Literal

from pydantic_core import to_jsonable_python

from studio.conversation import Conversation
from studio.conversation_state import ConversationState
from studio.errors import describe
from studio.events import ContextValue, Options
from studio.library.config import Config
from studio.library.library import Library
from studio.library.skill import Skill
from studio.library.templates import parse_template, placeholders
from studio.messages import Message

if TYPE_CHECKING:
    from studio.routing.router import Router
    from studio.runtime.turn_context import TurnContext


def given_context(
    config: Config, options: Options, state: ConversationState | None = None
) -> dict[str, ContextValue]:
    """The values that need no code: the caller's, else the conversation's, else the sender's, else a fixed one."""
    values = {}
    for key, entry in config.context.items():
        if entry.documents is not None:
            # The folder stands in until `with_passages`, which routing does not need.
            values[key] = ContextValue(key=key, value=entry.documents, source="documents")
        else:
            source: Literal["none", "value"] = "none" if entry.value is None else "value"
            values[key] = ContextValue(key=key, value=entry.value, source=source)
    sender = config.senders.get(options.sender or "")
    if sender:
        values |= {
            key: ContextValue(key=key, value=value, source="sender") for key, value in sender.context.items()
        }
    for key, kept in state.values.items() if state else ():
        values[key] = ContextValue(key=key, value=kept.value, source="conversation")
    return values | {
        key: ContextValue(key=key, value=value, source="supplied") for key, value in options.context.items()
    }


def preview_context(
    config: Config, options: Options, conversation: Conversation | None
) -> list[ContextValue]:
    """Context where no handler may run: the session's last value or `sample` stands in."""
    latest = conversation.latest if conversation else None
    same_sender = latest and latest.started.options.sender == options.sender
    last = (
        {entry.key: entry for entry in latest.context if entry.source == "handler"}
        if latest and same_sender
        else {}
    )
    values = given_context(config, options, conversation.next_state(options.sender) if conversation else None)
    for key in [key for key, child in values.items() if child.source == "none"]:
        if key in last:
            values[key] = ContextValue(key=key, value=last[key].value, source="session")
        elif config.context[key].sample is not None:
            values[key] = ContextValue(key=key, value=config.context[key].sample, source="sample")
    return list(values.values())


def with_passages(
    values: Iterable[ContextValue], router: "Router", message: str, history: Sequence[Message] = ()
) -> list[ContextValue]:
    """The values, with each key that has `documents` given the passages nearest the message."""
    if not router.library.passages:
        return list(values)
    from studio.routing.passage_index import nearest_passages

    find = partial(nearest_passages, router.library, router.encoder, message=message, history=history)
    return [
        entry.changed(value=find(entry.key)) if entry.source == "documents" else entry for entry in values
    ]


def present(values: Iterable[ContextValue]) -> dict[str, Any]:
    return {entry.key: entry.value for entry in values if entry.present}


def routable_keys(values: Iterable[ContextValue]) -> frozenset[str]:
    """A key whose handler failed counts, so that a message which needs it fails and does not go elsewhere."""
    return frozenset(entry.key for entry in values if entry.present or entry.error)


async def resolve_context(ctx: "TurnContext") -> list[ContextValue]:
    """Run the handlers of the keys that this agent's skills could use. One that fails leaves an error."""
    values = given_context(ctx.library.config, ctx.options, ctx.conversation.state)
    known = present(entry for entry in values.values() if entry.source != "documents")
    tool_context, timeout = ctx.tool_context(known), ctx.limits.tool_timeout
    unsettled = (key for key, entry in values.items() if entry.source in ("none", "value"))
    offered = {key: ctx.tools.for_context(key) for key in unsettled}
    providers = {key: toolset for key, toolset in offered.items() if toolset}

    def is_wanted(key: str) -> bool:
        """Not if only other audiences' skills use it. A key that no skill uses is there for tools."""
        audience, users = ctx.library.config.agents[ctx.agent].audience, _users_of_keys(ctx.library)
        is_ours = key not in users or any(skill.spec.is_for(audience) for skill in users[key])
        return is_ours or key in context_keys_of(ctx, ())

    async def provide(key: str) -> ContextValue:
        try:
            async with asyncio.timeout(timeout):
                found = await providers[key].provide(key, tool_context)
            return ContextValue(key=key, value=to_jsonable_python(found, fallback=str), source="handler")
        except Exception as error:
            reason = f"no answer within {timeout:g} s" if isinstance(error, TimeoutError) else describe(error)
            return ContextValue(key=key, source="handler", error=ctx.secrets.redact_diagnostic(reason))

    found = await asyncio.gather(*(provide(key) for key in providers if is_wanted(key)))
    return list((values | {entry.key: entry for entry in found}).values())


def context_keys_of(ctx: "TurnContext", skills: Iterable[Skill]) -> Iterator[str]:
    """The context keys that a step of these skills requires, or names in its prompt."""
    config = ctx.library.config
    channel = config.channels[ctx.options.channel].prompt if ctx.options.channel else ""
    named = [*placeholders(parse_template(f"{config.agents[ctx.agent].prompt}\n{channel}"))]
    for part in (part for skill in skills for part in ctx.library.needed_by(skill)):
        yield from part.spec.requires
        named += part.placeholders
    yield from (placeholder.context_key for placeholder in named if placeholder.context_key)


def unread_documents(ctx: "TurnContext", names: Iterable[str]) -> set[str]:
    """The keys with `documents` that some skill uses, but none of these nor their conditions."""
    skills = [ctx.library.skills[name] for name in names if name in ctx.library.skills]
    if any("context" in (skill.spec.when.expression or "") for skill in skills if skill.spec.when):
        return set()
    return (ctx.library.passages.keys() & _users_of_keys(ctx.library)) - set(context_keys_of(ctx, skills))


@lru_cache(maxsize=3)
def _users_of_keys(library: Library) -> dict[str, list[Skill]]:
    users: dict[str, list[Skill]] = {}
    for skill in (*library.skills.values(), *library.fragments.values()):
        for key in (*skill.spec.requires, *(placeholder.context_key for placeholder in skill.placeholders)):
            users.setdefault(key or "", []).append(skill)
    return users
