"""From a caller's options to a route, the same way for a turn, a preview and an evaluation."""

import asyncio
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from studio.conversation import Conversation
from studio.errors import InputError, ToolError
from studio.events import ROUTER_STEP, ContextValue, ModelPreparing, Notice, Options
from studio.library.config import Config
from studio.library.json_values import json_object, violation
from studio.library.library import Library
from studio.library.schema import split_chain
from studio.messages import Message
from studio.models.dry_run import DRY_RUN
from studio.models.protocol import ModelRequest
from studio.planning.compose import LOAD_SKILL, PlanOptions
from studio.planning.plan import Plan
from studio.planning.prompt import PromptInputs
from studio.routing.intent.encoder_files import EncoderFiles
from studio.routing.llm_router import route_with_llm
from studio.routing.route import Query, Route
from studio.routing.router import Router
from studio.runtime.context_values import routable_keys
from studio.runtime.discovery import Discovery
from studio.runtime.invoked import arguments_for, with_invocation
from studio.runtime.turn_context import TurnContext
from studio.system.daemon_threads import in_daemon_thread
from studio.system.downloads import DownloadError
from studio.system.progress import watch_encoder
from studio.text import unknown

_ROUTER_TOKENS = 2000
"""Far more than the answer takes, to leave room for a model that always thinks."""


@dataclass(frozen=True)
class Preview:
    """What step one of a turn would be."""

    route: Route
    plan: Plan
    context: tuple[ContextValue, ...]


def check_request(library: Library, message: str, options: Options) -> None:
    """Refuse a turn that cannot start, before anything of it is stored."""
    library.require_config()
    config = library.config
    config.agent_name(options.agent)
    if options.channel and options.channel not in config.channels:
        raise InputError(unknown("channel", options.channel, config.channels))
    check_llm(options.llm or "", config)
    if not message.strip():
        raise InputError("the message is empty")
    if len(message) > (limit := config.limits.message_chars):
        raise InputError(
            f"the message has {len(message):,} characters; shorten it or raise message_chars ({limit:,})"
        )


def check_llm(llm: str, config: Config) -> None:
    for name in split_chain(llm):
        if "/" not in name and name not in config.aliases():
            raise InputError(unknown("model", name, config.aliases(), "write provider/model, or an alias"))


def query_for(
    library: Library,
    message: str,
    options: Options,
    context: Iterable[ContextValue],
    conversation: Conversation | None,
) -> Query:
    query = Query(
        message=message,
        agent=library.config.agent_name(options.agent),
        mode=options.mode,
        sender=options.sender,
        context=routable_keys(context),
        hint=options.hint,
        history=conversation.history if conversation else (),
        previous=conversation.previous_route if conversation else None,
    )
    return with_invocation(library, query)


def first_inputs(
    library: Library, query: Query, route: Route, context: Mapping[str, Any], discovery: Discovery | None
) -> PromptInputs:
    """What fills the prompt of a step that answers the message itself."""
    if discovery:
        return PromptInputs(
            query.message, context, arguments=discovery.arguments, loadable=discovery.loadable
        )
    return PromptInputs(query.message, context, arguments=arguments_for(library, query, route))


def plan_options_for(query: Query, options: Options, conversation: Conversation | None) -> PlanOptions:
    session_llm = conversation.llm if conversation else None
    return PlanOptions(query.agent, options.channel, options.llm, session_llm, options.tools)


async def fetch_encoder(ctx: TurnContext, files: EncoderFiles) -> None:
    """The first turn gets the encoder, in a host program too, so that it routes as the author saw."""
    if not (ctx.supervisor.download and files.should_offer()):
        return
    if not await ctx.supervisor.allow_download(files.name, files.size):
        return
    latest = deque([(0, files.size)], maxlen=1)
    fetching = asyncio.ensure_future(
        in_daemon_thread(lambda: files.fetch(lambda *sizes: latest.append(sizes)))
    )
    try:
        while not fetching.done():
            done, total = latest[0]
            ctx.emit(
                ModelPreparing(step=ROUTER_STEP, activity=f"downloading {files.name}", done=done, total=total)
            )
            await asyncio.wait([fetching], timeout=0.2)
        fetching.result()
    except DownloadError as error:
        ctx.emit(Notice(text=str(error)))
    finally:
        fetching.cancel()


async def _route_in_thread(ctx: TurnContext, router: Router, query: Query) -> Route:
    """Route off the event loop, with progress if the examples must be encoded first."""
    lines: deque[str] = deque(maxlen=1)
    with watch_encoder(lines.append):
        routing = asyncio.ensure_future(in_daemon_thread(lambda: router.route(query)))
        try:
            while not (await asyncio.wait([routing], timeout=0.2))[0]:
                if lines:
                    ctx.emit(ModelPreparing(step=ROUTER_STEP, activity=lines.pop()))
            return routing.result()
        finally:
            routing.cancel()


async def ask_to_load(ctx: TurnContext, discovery: Discovery, plan: Plan) -> None:
    """Make a turn's first model call with only the loader on offer, and load the skills that it names."""
    if not plan.offers_skills or discovery.route.tier == "hint":
        return
    system, tool = Message(role="system", content=ctx.secrets.redact(plan.prompt)), discovery.tool()
    messages = (system, *discovery.query.history, Message(role="user", content=ctx.message))
    request = ModelRequest.of(plan, messages, (tool,), step=ROUTER_STEP)
    for call in (await ctx.model_client().complete(request)).tool_calls:
        arguments = json_object(call.arguments) or {}
        if call.name == LOAD_SKILL and not violation(arguments, tool.parameters):
            with suppress(ToolError):
                discovery.load(arguments)


async def route_turn(ctx: TurnContext, router: Router, query: Query) -> Route:
    """Route locally, then ask the agent's router_llm if the result is in doubt."""
    await fetch_encoder(ctx, router.encoder)
    route = router.route(query) if router.is_quick(query) else await _route_in_thread(ctx, router, query)
    llm = ctx.library.config.agents[query.agent].router_llm
    if not route.ambiguous or not llm or ctx.options.llm == DRY_RUN:
        return route

    async def ask(messages: list[Message]) -> str:
        request = ModelRequest(
            llm,
            tuple(messages),
            (),
            0,
            _ROUTER_TOKENS,
            step=ROUTER_STEP,
            purpose="router",
            allow_download=False,
        )
        return (await ctx.model_client().complete(request)).content

    await ctx.models.warm_up(llm)  # Starting up would use up router_timeout.
    return await route_with_llm(router, query, route, ask)
