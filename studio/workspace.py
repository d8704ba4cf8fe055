"""The engine's front door. The studio, the command line, the server and host programs all enter here."""

import asyncio
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from studio import events as ev
from studio.conversation import Conversation
from studio.errors import InputError
from studio.library.library import Library
from studio.library.loader import Loader
from studio.library.releases import Releases
from studio.library.secrets import Secrets
from studio.models.live import LiveModels
from studio.models.protocol import Models
from studio.planning.compose import compose
from studio.planning.prompt import PromptInputs
from studio.routing.route import Query, Route
from studio.routing.router import Router
from studio.runtime.context_values import preview_context
from studio.runtime.manual_tool_call import call_tool_manually
from studio.runtime.route_turn import Preview, check_request, plan_options_for, query_for, route_turn
from studio.runtime.supervisor import Supervisor
from studio.runtime.turn import Turn
from studio.runtime.turn_context import TurnContext
from studio.sessions.session import Session
from studio.system.downloads import DownloadError
from studio.system.storage import find_root
from studio.text import well_formed
from studio.tools.live import Backends, LiveTools
from studio.tools.mcp.servers import ServerPool
from studio.tools.protocol import Tools
from studio.tools.python.functions import FunctionTool
from studio.trace import CallTrace

_KEPT_ROUTERS = 3


class Workspace:
    """A folder with `skills/`. One Workspace serves any number of concurrent conversations."""

    def __init__(
        self,
        root: str | Path = ".",
        *,
        published: bool = False,
        release: str | None = None,
        tools: Mapping[str, Callable[..., Any]] | None = None,
        context: Mapping[str, Callable[..., Any]] | None = None,
    ) -> None:
        """Runs the draft, unless told `published` or given a `release` by name.

        `tools` and `context` implement names that studio.toml declares, in place of their handlers."""
        self.root = find_root(Path(root))
        self.published = published or release is not None
        self.draft = Loader(self.root / "skills")
        self.releases = Releases(self.root)
        self._named = None if release is None else self.releases.find(release)
        self._released: Library | None = None
        self._pinned: tuple[Library, Secrets] | None = None
        self._routers: dict[Library, Router] = {}
        self._backends = Backends(ServerPool(self.root), _functions(tools), _functions(context))
        if (tools or context) and not (library := self.library()).config_errors:
            self._backends.require_declared(library.config)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Stop whatever was started on first use."""
        self._routers.clear()
        await self._backends.servers.aclose()

    def library(self) -> Library:
        """The version that a turn started now would run on."""
        return self._pinned[0] if self._pinned else self.read()

    def read(self) -> Library:
        """The version that is on disk now, whatever is pinned."""
        return self.release(self._named) if self.published else self.draft.load()

    async def pin(self, library: Library | None = None) -> Library:
        """Read the skills and the keys once, off the event loop, and run every later turn on them.

        Call it again to reload. Turns under way keep their version, and so does everything if it fails."""

        def prepared() -> tuple[Library, Secrets]:
            found = library or self.read()
            found.require_config()
            self._backends.require_declared(found.config)
            _warm(self.router(found))
            return found, Secrets(self.root, found.config)

        self._pinned = await asyncio.to_thread(prepared)
        return self._pinned[0]

    def release(self, name: str | None = None) -> Library:
        """A release by name, or the published one."""
        if (name := name or self.releases.current()) is None:
            raise InputError("nothing is published yet; run `studio publish`")
        if self._released is None or self._released.release != name:
            self._released = self.releases.load(name)
        return self._released

    def session(self, id: str | None = None) -> Session:
        """A new conversation that is stored in `sessions/`, or the stored one with this id."""
        return Session(self.root / "sessions", id)

    def keys(self, library: Library) -> Secrets:
        pinned = self._pinned
        return pinned[1] if pinned and pinned[0] is library else Secrets(self.root, library.config)

    def router(self, library: Library) -> Router:
        router = self._routers.get(library) or Router(library)
        others = [item for item in self._routers.items() if item[0] is not library]
        self._routers = dict([*others, (library, router)][-_KEPT_ROUTERS:])
        return router

    def live_models(self, library: Library, keys: Secrets | None = None) -> Models:
        return LiveModels(library.config, keys or self.keys(library), self.root)

    def live_tools(
        self, library: Library, keys: Secrets | None = None, fixtures: Container[str] = ()
    ) -> LiveTools:
        return LiveTools(library, keys or self.keys(library), self._backends, fixtures)

    def preview(
        self,
        message: str,
        options: ev.Options | None = None,
        conversation: Conversation | None = None,
        *,
        library: Library | None = None,
    ) -> Preview:
        """Route and plan with no model call and no workspace code."""
        library, options = library or self.library(), options or ev.Options()
        query, context = _query(library, message, options, conversation)
        return _planned(library, query, self.router(library).route(query), options, context, conversation)

    async def route(
        self,
        message: str,
        options: ev.Options | None = None,
        conversation: Conversation | None = None,
        *,
        library: Library | None = None,
    ) -> Preview:
        """As `preview`, but an ambiguous message goes to the agent's `router_llm`, as in a turn."""
        library, options = library or self.library(), options or ev.Options()
        query, context = _query(library, message, options, conversation)
        ctx = self._turn_context(library, options, Conversation(), Supervisor(download=False))
        ctx.begin_aside()
        route = await route_turn(ctx, self.router(library), query)
        return _planned(library, query, route, options, context, conversation)

    def turn(
        self,
        message: str,
        options: ev.Options | None = None,
        conversation: Conversation | None = None,
        *,
        supervisor: Supervisor | None = None,
        library: Library | None = None,
        models: Models | None = None,
        tools: Tools | None = None,
    ) -> Turn:
        """A turn, ready to be iterated. With no conversation nothing is kept; `models` and `tools` are the seams."""
        library, options = library or self.library(), options or ev.Options()
        check_request(library, message, options)
        ctx = self._turn_context(
            library, options, conversation or Conversation(), supervisor or Supervisor(), models, tools
        )
        return Turn(ctx, self.router(library), ctx.keys.redact(well_formed(message)))

    async def run_tool(
        self,
        name: str,
        arguments: str = "{}",
        options: ev.Options | None = None,
        conversation: Conversation | None = None,
        *,
        library: Library | None = None,
    ) -> CallTrace:
        """Call one tool with JSON arguments, checked as a model's call is. It asks no approval and stores nothing."""
        library, scratch = library or self.library(), Conversation()
        library.require_config()
        if conversation:
            scratch.id, scratch.fixtures = conversation.id, conversation.fixtures
            scratch.memory = dict(conversation.memory)
        ctx = self._turn_context(library, options or ev.Options(), scratch, Supervisor(approve_all=True))
        return await call_tool_manually(ctx, name, arguments)

    def _turn_context(
        self,
        library: Library,
        options: ev.Options,
        conversation: Conversation,
        supervisor: Supervisor,
        models: Models | None = None,
        tools: Tools | None = None,
    ) -> TurnContext:
        keys, agent = self.keys(library), library.config.agent_name(options.agent)
        models = models or self.live_models(library, keys)
        tools = tools or self.live_tools(library, keys, conversation.fixtures)
        return TurnContext(library, keys, models, tools, supervisor, conversation, options, agent)


def _warm(router: Router) -> None:
    if router.encoder.should_offer():
        with suppress(DownloadError):  # Routing goes on without it, and each route's notes say so.
            router.encoder.fetch()
    for agent in router.library.config.agents:
        router.warm(agent)


def _functions(callables: Mapping[str, Callable[..., Any]] | None) -> dict[str, FunctionTool]:
    for name, function in (callables or {}).items():
        if not callable(function):
            raise InputError(
                f"'{name}' must be a function; a plain context value goes in Options(context=...)"
            )
    return {name: FunctionTool(function) for name, function in (callables or {}).items()}


def _query(
    library: Library, message: str, options: ev.Options, conversation: Conversation | None
) -> tuple[Query, list[ev.ContextValue]]:
    check_request(library, message, options)
    context = preview_context(library.config, options, conversation)
    return query_for(library, well_formed(message), options, context, conversation), context


def _planned(
    library: Library,
    query: Query,
    route: Route,
    options: ev.Options,
    context: list[ev.ContextValue],
    conversation: Conversation | None,
) -> Preview:
    inputs = PromptInputs(query.message, {entry.key: entry.value for entry in context if entry.present})
    plan = compose(
        library, route.skills, route.complexity, plan_options_for(query, options, conversation), inputs
    )
    return Preview(route, plan, tuple(context))
