"""The engine's entry point, for the studio, the command line, the server and host programs alike.

Each method imports the part of the engine that it uses, so that the screen can open before any of them is loaded."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from studio import events as ev
from studio.conversation import Conversation
from studio.errors import InputError
from studio.library.library import Library
from studio.library.secrets import Secrets
from studio.messages import Attachable, ToolCall, read_attachments
from studio.models.protocol import Models
from studio.routing.route import Route
from studio.runtime.supervisor import ApprovalHandler, Supervisor
from studio.sessions.session import Session, open_session
from studio.system.storage import sessions_folder
from studio.telemetry import tracing_from_environment
from studio.text import require_known, well_formed
from studio.trace import CallTrace
from studio.workspace_files import WorkspaceFiles

if TYPE_CHECKING:
    from studio.models.client import ModelClient
    from studio.routing.router import Router
    from studio.runtime.preview import Preview
    from studio.runtime.turn import Observer, Turn
    from studio.runtime.turn_context import TurnContext
    from studio.tools.live import Backends, LiveTools
    from studio.tools.protocol import Toolset
    from studio.tools.python.functions import FunctionTool


class Workspace(WorkspaceFiles):
    """A folder with `skills/`, or with SKILL.md files. One Workspace serves any number of concurrent conversations."""

    def __init__(
        self,
        root: str | Path = ".",
        *,
        published: bool = False,
        release: str | None = None,
        tools: Mapping[str, Callable[..., Any]] | None = None,
        context: Mapping[str, Callable[..., Any]] | None = None,
        observers: Iterable[Observer] = (),
        models: Models | None = None,
    ) -> None:
        """Runs the draft, unless told `published` or given a `release` by name.

        `tools` and `context` implement names that studio.toml declares, in place of their handlers.
        `observers` follow the events of every turn. `models` answers in place of the configured providers."""
        super().__init__(root)
        self.sessions_folder = sessions_folder(self.root)
        self.observers, self.models = list(observers), models
        self.tracing = tracing_from_environment(self.observers)
        self.published = published or release is not None
        self._named = None if release is None else self.releases.find(release)
        self._released: Library | None = None
        self._pinned: tuple[Library, Secrets] | None = None
        self._callables = _functions(tools), _functions(context)
        if (tools or context) and not (library := self.library()).config_errors:
            self._backends.require_declared(library.config)

    @cached_property
    def _backends(self) -> Backends:
        from studio.tools.live import Backends
        from studio.tools.mcp.servers import ServerPool

        made = Backends(ServerPool(self.root), *self._callables)
        first: Backends = vars(self).setdefault("_backends", made)  # Another thread may have made one too.
        return first

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Stop whatever was started on first use."""
        self._routers.clear()
        await self._backends.servers.aclose()
        if self.tracing:
            await asyncio.to_thread(self.tracing.flush)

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
        """A new conversation that is stored in `sessions/`, or the one with this id, from there or the store."""
        return Session(self.sessions_folder) if id is None else open_session(self.sessions_folder, id)

    def secrets(self, library: Library | None = None) -> Secrets:
        pinned = self._pinned
        return pinned[1] if pinned and pinned[0] is library else super().secrets(library)

    def check(self, options: ev.Options, library: Library | None = None) -> None:
        """Raise InputError if no turn could run with these options."""
        from studio.runtime.route_turn import check_request

        check_request(library or self.library(), "any message", options)

    def discovers(self, options: ev.Options) -> bool:
        """Whether the answering model, and not the router, would choose the skills."""
        from studio.runtime.discovery import discovers

        return discovers(self.library(), options)

    def context_values(
        self, options: ev.Options, conversation: Conversation, library: Library
    ) -> list[ev.ContextValue]:
        """The context that a turn would start with, as far as it is known without running code."""
        from studio.runtime.context_values import preview_context

        return preview_context(library.config, options, conversation)

    def chain(self, route: Route, library: Library) -> Sequence[ev.ChainNode]:
        """The steps that may follow a route."""
        from studio.runtime.graph import ChainGraph

        return ChainGraph(library, route.skills).nodes()

    def live_models(self, library: Library, secrets: Secrets | None = None) -> Models:
        from studio.models.live import LiveModels

        return self.models or LiveModels(library.config, secrets or self.secrets(library), self.root)

    def model_client(self, library: Library, supervisor: Supervisor | None = None) -> ModelClient:
        """A client for model calls that are no part of a turn."""
        from studio.models.client import ModelClient

        secrets, consent = self.secrets(library), (supervisor or Supervisor(download=False)).allow_download
        return ModelClient(
            self.live_models(library, secrets), secrets, library.config.limits.retries, consent
        )

    def live_tools(
        self, library: Library, secrets: Secrets | None = None, fixtures: Container[str] = ()
    ) -> LiveTools:
        from studio.tools.live import LiveTools

        return LiveTools(library, secrets or self.secrets(library), self._backends, fixtures)

    def preview(
        self,
        message: str,
        options: ev.Options | None = None,
        conversation: Conversation | None = None,
        *,
        library: Library | None = None,
    ) -> Preview:
        """Route and plan with no model call and no workspace code."""
        from studio.runtime.preview import Previewer

        library, options = library or self.library(), options or ev.Options()
        return Previewer(self.router(library), message, options, conversation).local()

    def keep_warm(self, preview: Preview, conversation: Conversation, library: Library) -> None:
        """Let an embedded model read the start of the previewed request now, so that the turn's answer comes sooner.

        It returns at once, and needs a running event loop. Nothing is downloaded, and no other model is called."""
        from studio.runtime.prompt_start import prompt_start

        secrets = self.secrets(library)
        request = prompt_start(preview, conversation.history, self.live_tools(library, secrets))
        self.live_models(library, secrets).keep_warm(request)

    async def route(
        self,
        message: str,
        options: ev.Options | None = None,
        conversation: Conversation | None = None,
        *,
        library: Library | None = None,
    ) -> Preview:
        """As `preview`, but an ambiguous message goes to the agent's `router_llm`, as in a turn.

        In discover mode it asks the answering model once which skills to load, and runs no other tool."""
        from studio.runtime.preview import Previewer

        library, options = library or self.library(), options or ev.Options()
        previewer = Previewer(self.router(library), message, options, conversation)
        ctx = self._turn_context(library, message, options, Conversation(), Supervisor(download=False))
        return await previewer.with_model(ctx)

    def turn(
        self,
        message: str,
        options: ev.Options | None = None,
        conversation: Conversation | None = None,
        *,
        attachments: Iterable[Attachable] = (),
        supervisor: Supervisor | None = None,
        approve: ApprovalHandler | None = None,
        library: Library | None = None,
        models: Models | None = None,
        toolsets: Sequence[Toolset] | None = None,
    ) -> Turn:
        """A turn, ready to be iterated. With no conversation nothing is kept.

        `attachments` are images and PDFs, as paths or as `Attachment`s.
        `approve` replaces the supervisor's method, and `models` and `toolsets` the workspace's own."""
        from studio.runtime.route_turn import check_request
        from studio.runtime.turn import Turn

        library, options = library or self.library(), options or ev.Options()
        if options.confirm is not None and not message.strip():
            message = "Yes" if options.confirm else "No"
        attached = read_attachments(attachments)
        check_request(library, message, options, bool(attached))
        conversation, supervisor = conversation or Conversation(), supervisor or Supervisor()
        ctx = self._turn_context(library, message, options, conversation, supervisor, toolsets)
        ctx.attachments = tuple(item.changed(name=ctx.secrets.redact(item.name)) for item in attached)
        ctx.models, ctx.approve = models or ctx.models, approve or ctx.approve
        return Turn(ctx, self.router(library), [*self.observers, *filter(None, [self.tracing])])

    async def run_tool(
        self,
        name: str,
        arguments: str = "{}",
        options: ev.Options | None = None,
        conversation: Conversation | None = None,
        *,
        library: Library | None = None,
        toolsets: Sequence[Toolset] | None = None,
    ) -> CallTrace:
        """Call one tool with JSON arguments, checked as a model's call is. It asks no approval and stores nothing."""
        from studio.runtime.context_values import present, resolve_context
        from studio.runtime.executor import ToolExecutor

        library, scratch = library or self.library(), conversation.copy() if conversation else Conversation()
        library.require_config()
        require_known("tool", name, library.config.tool_names())
        scratch.latest = None  # With no turn under way, the call's events go only to `events`.
        supervisor = Supervisor(approve_all=True)
        ctx = self._turn_context(library, "", options or ev.Options(), scratch, supervisor, toolsets)
        events: list[ev.Event] = []
        ctx.publish, executor = events.append, ToolExecutor(ctx, "(by hand)", {})
        await executor.prepare([name])
        declared = library.config.tools.get(name)
        if executor.specs[name].source == "python" or (declared and declared.fill):  # No other reads it.
            executor.context = present(await resolve_context(ctx))
        await executor.run(ToolCall(id="by-hand", name=name, arguments=arguments))
        return CallTrace.of(events)

    def _turn_context(
        self,
        library: Library,
        message: str,
        options: ev.Options,
        conversation: Conversation,
        supervisor: Supervisor,
        toolsets: Sequence[Toolset] | None = None,
    ) -> TurnContext:
        from studio.runtime.session_tools import SessionTools
        from studio.runtime.turn_context import TurnContext
        from studio.tools.protocol import FirstOf, FixedTools

        secrets = self.secrets(library)
        models, message = self.live_models(library, secrets), secrets.redact(well_formed(message))
        ctx = TurnContext(
            library, secrets, models, supervisor, supervisor.approve, conversation, options, message
        )
        if toolsets is None:
            live = self.live_tools(library, secrets, conversation.fixtures)
            toolsets = (live.fixed(), live)
        ctx.tools = FirstOf(
            FixedTools(conversation.fixtures, "fixture", asks=False), SessionTools(ctx), *toolsets
        )
        return ctx


def _warm(router: Router) -> None:
    from studio.runtime.context_values import preview_context, with_passages
    from studio.system.downloads import DownloadError

    import_module("studio.runtime.turn")  # The first turn would import it on the event loop.
    if router.encoder.should_offer():
        with suppress(DownloadError):  # Routing goes on without it, and each route's notes say so.
            router.encoder.fetch()
    for agent in router.library.config.agents:
        router.warm(agent)
    with_passages(preview_context(router.library.config, ev.Options(), None), router, "")


def _functions(callables: Mapping[str, Callable[..., Any]] | None) -> dict[str, FunctionTool]:
    if not callables:
        return {}
    from studio.tools.python.functions import FunctionTool

    for name, function in callables.items():
        if not callable(function):
            raise InputError(
                f"'{name}' must be a function; a plain context value goes in Options(context=...)"
            )
    return {name: FunctionTool(function) for name, function in callables.items()}
