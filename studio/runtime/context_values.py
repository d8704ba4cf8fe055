"""Resolving a turn's context: the values that skills require or name."""

import asyncio
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic_core import to_jsonable_python

from studio.conversation import Conversation
from studio.errors import InputError, describe
from studio.events import ContextValue, Options
from studio.library.config import Config
from studio.library.templates import parse_template, placeholders
from studio.runtime.turn_context import TurnContext


def read_value(key: str, text: str) -> Any:
    """A context value as a person types it: a JSON table, list, true, false or null, or else plain text."""
    text = text.strip()
    if not text.startswith(("{", "[", '"')) and text not in ("true", "false", "null"):
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"the value of {key} starts like JSON but is not ({error}); mend or quote it"
        ) from None


def given_context(config: Config, options: Options) -> dict[str, ContextValue]:
    """The values that need no code: the caller's, else the sender's, else a fixed one."""
    values = {
        key: ContextValue(key=key, value=entry.value, source="none" if entry.value is None else "value")
        for key, entry in config.context.items()
    }
    if sender := config.senders.get(options.sender or ""):
        values |= {
            key: ContextValue(key=key, value=value, source="sender") for key, value in sender.context.items()
        }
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
    values = given_context(config, options)
    for key in [key for key, child in values.items() if child.source == "none"]:
        if key in last:
            values[key] = ContextValue(key=key, value=last[key].value, source="session")
        elif (sample := config.context[key].sample) is not None:
            values[key] = ContextValue(key=key, value=sample, source="sample")
    return list(values.values())


async def resolve_context(ctx: TurnContext) -> list[ContextValue]:
    """Run the handlers of the keys that this agent's skills could use. One that fails leaves no value."""
    values = given_context(ctx.library.config, ctx.options)
    known = {key: child.value for key, child in values.items() if child.present}
    open_keys = [
        key for key, child in values.items() if child.source in ("none", "value") and ctx.tools.provides(key)
    ]
    wanted = set(_wanted_keys(ctx)) if open_keys else set()

    async def provide(key: str) -> ContextValue:
        try:
            async with asyncio.timeout(ctx.limits.tool_timeout):
                found = await ctx.tools.provide(key, replace(ctx.tool_context(), context=known))
            return ContextValue(key=key, value=to_jsonable_python(found, fallback=str), source="handler")
        except TimeoutError:
            return ContextValue(
                key=key, source="handler", error=f"no answer within {ctx.limits.tool_timeout:g} s"
            )
        except Exception as error:
            return ContextValue(key=key, source="handler", error=describe(error))

    found = await asyncio.gather(*(provide(key) for key in open_keys if key in wanted))
    return list((values | {item.key: item for item in found}).values())


def _wanted_keys(ctx: TurnContext) -> Iterator[str | None]:
    """Keys that only other audiences' skills use are left out. A key that no skill uses is there for tools."""
    library = ctx.library
    agent = library.config.agents[ctx.agent]
    elsewhere: set[str | None] = set()
    for skill in (*library.skills.values(), *library.fragments.values()):
        keys = (*skill.spec.requires, *(placeholder.context_key for placeholder in skill.placeholders))
        if skill.spec.is_for(agent.audience):
            yield from keys
        else:
            elsewhere.update(keys)
    for prompt in (agent.prompt, *(channel.prompt for channel in library.config.channels.values())):
        yield from (placeholder.context_key for placeholder in placeholders(parse_template(prompt)))
    yield from (key for key in library.config.context if key not in elsewhere)
