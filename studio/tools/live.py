"""The toolset that runs real code: Python handlers, MCP servers, APIs, the Nostr tools and skills' scripts."""

import asyncio
from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from studio.errors import InputError, ToolError
from studio.library.config import BUILT_IN_TOOLS, RUN_SCRIPT, Config
from studio.library.library import Library
from studio.library.secrets import Secrets
from studio.library.tool_table import Tool
from studio.messages import ToolSpec
from studio.redaction.handler_output import redacted_output
from studio.text import require_known
from studio.tools.filled_arguments import filled_values, require_fillable, without_filled
from studio.tools.mcp.servers import DeclaredServers, ServerPool
from studio.tools.nostr.calls import call_nostr
from studio.tools.nostr.specs import NOSTR_TOOLS, nostr_spec
from studio.tools.openapi.specs import operation_spec
from studio.tools.protocol import FixedTools, ToolContext, Toolset
from studio.tools.python.functions import FunctionTool
from studio.tools.python.handlers import HandlerLoader
from studio.tools.scripts import SCRIPT_TOOL, format_command, run_script, script_command


@dataclass
class Backends:
    """The running servers and loaded handlers, which every turn and version of a workspace shares."""

    servers: ServerPool
    tools: Mapping[str, FunctionTool]
    context: Mapping[str, FunctionTool]
    """With `tools`, the host program's callables, which stand in for declared ones."""
    handlers: HandlerLoader = field(default_factory=HandlerLoader)
    described: dict[str, tuple[object, ToolSpec]] = field(default_factory=dict)
    """For each handler, the settings and code that it last loaded from, and its schema then."""

    def require_declared(self, config: Config) -> None:
        """A callable under a misspelt name would leave the declared handler running in its place."""
        for name in self.tools:
            require_known("tool", name, config.tool_names(), f"declare [tools.{name}] in studio.toml")
            if (
                name in BUILT_IN_TOOLS
                and name not in NOSTR_TOOLS
                and not config.tools.get(name, Tool()).is_own
            ):
                raise InputError(
                    f"{name} is built in; to replace it, give [tools.{name}] a handler or returns"
                )
        for key in self.context:
            require_known("context key", key, config.context, f"declare [context.{key}] in studio.toml")


class LiveTools(Toolset):
    """The tools of one version of a workspace. It describes all of them, and runs those that are not fixed."""

    def __init__(
        self, library: Library, secrets: Secrets, backends: Backends, fixtures: Container[str] = ()
    ) -> None:
        """The tools in `fixtures` will not be called, so they need a schema but not a working backend."""
        self.library, self.config, self.secrets = library, library.config, secrets
        self.backends, self.fixtures = backends, fixtures
        self.always_ask = ""
        """If set, every tool with effects needs approval, for this reason."""
        self.mcp = DeclaredServers(backends.servers, self.config, secrets)

    def declared(self, name: str) -> Tool:
        return self.config.tools.get(name) or Tool()

    def is_fixed(self, name: str) -> bool:
        return self.declared(name).returns is not None and not self.is_python(name)

    def is_python(self, name: str) -> bool:
        return name in self.backends.tools or bool(self.declared(name).handler)

    def runs_script(self, name: str) -> bool:
        return name == RUN_SCRIPT and not (self.declared(name).is_own or self.is_python(name))

    def known(self, name: str, *, stale: bool = False) -> ToolSpec | None:
        """The tool as far as it is known without running code or reaching a server."""
        server = self.config.server_of(name)
        if self.is_python(name):
            origin, spec = self.backends.described.get(name, (None, None))
            spec = spec if stale or origin == self._origin(name) else None
        elif self.runs_script(name):
            spec = SCRIPT_TOOL
        elif server:
            spec = self.backends.servers[server].offered.get(name)
        elif self.config.api_of(name):
            spec = None
            with suppress(ToolError):
                spec = self._operation(name)
        else:
            spec = nostr_spec(name, self.config.nostr) if name in NOSTR_TOOLS else ToolSpec(name=name)
        if spec is None and self.declared(name).parameters is None:
            return None
        return self._as_declared(spec or self._with_effects(name))

    async def describe(self, name: str) -> ToolSpec:
        if not (self.is_fixed(name) or name in self.fixtures):
            real = await self._from_backend(name)
            require_fillable(name, real.parameters, self.declared(name).fill)
            return self._as_declared(real)
        if spec := self.known(name):
            return spec
        with suppress(ToolError, TimeoutError):
            async with asyncio.timeout(self.config.limits.tool_timeout / 2):
                return self._as_declared(await self._from_backend(name))
        return self.known(name, stale=True) or self._as_declared(self._with_effects(name))

    def fixed(self) -> FixedTools:
        """The tools that have `returns`. They go before this toolset."""
        answers = {name: tool.returns for name, tool in self.config.tools.items() if self.is_fixed(name)}
        return FixedTools(answers)

    def handles(self, name: str, arguments: dict[str, Any], step: str) -> bool:
        return True

    def approval_reason(self, spec: ToolSpec) -> str | None:
        return self.always_ask if self.always_ask and spec.effects else super().approval_reason(spec)

    def command(self, name: str, arguments: dict[str, Any], ctx: ToolContext) -> str:
        if not self.runs_script(name):
            return ""
        return format_command(script_command(self.library, ctx.skills, arguments))

    async def call(self, name: str, arguments: dict[str, Any], ctx: ToolContext) -> Any:
        if self.runs_script(name):
            return await run_script(script_command(self.library, ctx.skills, arguments), self.config.limits)
        fill = self.declared(name).fill
        if fill:
            arguments = arguments | filled_values((await self._from_backend(name)).parameters, fill, ctx)
        if self.is_python(name):
            with redacted_output(self.secrets.redact_diagnostic):
                return await (await self._function(name))(arguments, ctx)
        if server := self.config.server_of(name):
            return await self.mcp.call(server, name, arguments)
        if api := self.config.api_of(name):
            from studio.tools.openapi.client import call_operation

            return await call_operation(self.library, self.secrets, api, name, arguments)
        if name in NOSTR_TOOLS:
            return await call_nostr(name, arguments, self.config, self.secrets)
        raise _no_backend(name)

    def provides(self, key: str) -> bool:
        declared = self.config.context.get(key)
        return key in self.backends.context or bool(declared and declared.handler and declared.value is None)

    async def provide(self, key: str, ctx: ToolContext) -> Any:
        with redacted_output(self.secrets.redact_diagnostic):
            function = self.backends.context.get(key) or await self._handler(self.config.context[key].handler)
            return await function({}, ctx)

    def judges(self, guard: str, digest: str) -> bool:
        return bool(self.config.guards[guard].handler)

    async def guard(self, name: str, text: str, ctx: ToolContext) -> str | None:
        """The text is the handler's first argument, whatever that is called."""
        function = await self.guard_function(name)
        with redacted_output(self.secrets.redact_diagnostic):
            verdict = await function({next(iter(function.schema["properties"])): text}, ctx)
        return "its handler returned true" if verdict else None

    async def guard_function(self, name: str) -> FunctionTool:
        with redacted_output(self.secrets.redact_diagnostic):
            function = await self._handler(self.config.guards[name].handler)
        if not function.schema.get("properties"):
            raise ToolError("its handler takes no text to check; give it an argument")
        return function

    async def _from_backend(self, name: str) -> ToolSpec:
        if self.runs_script(name):
            return SCRIPT_TOOL
        if self.is_python(name):
            with redacted_output(self.secrets.redact_diagnostic):
                function = await self._function(name)
            parameters = self.declared(name).parameters or function.schema
            spec = self._with_effects(name, description=function.description, parameters=parameters)
            self.backends.described[name] = self._origin(name), spec
            return spec
        if server := self.config.server_of(name):
            return await self.mcp.describe(server, name)
        if self.config.api_of(name):
            return self._operation(name)
        if name in NOSTR_TOOLS:
            return nostr_spec(name, self.config.nostr)
        raise _no_backend(name)

    def _operation(self, name: str) -> ToolSpec:
        return operation_spec(self.library, str(self.config.api_of(name)), name)

    def _origin(self, name: str) -> object:
        return self.declared(name), self.library.code

    def _with_effects(self, name: str, **described: Any) -> ToolSpec:
        """A handler's or a server's tool, with as much as is known of it."""
        source: Literal["python", "mcp"] = "python" if self.is_python(name) else "mcp"
        return ToolSpec(name=name, source=source, approval="ask", effects=True, **described)

    def _as_declared(self, spec: ToolSpec) -> ToolSpec:
        """`[tools.NAME]` has the last word on any tool."""
        declared = self.declared(spec.name)
        changes: dict[str, Any] = {
            "description": declared.description or spec.description,
            "parameters": without_filled(declared.parameters or spec.parameters, declared.fill),
            "approval": self.approval(spec.name),
        }
        if self.is_fixed(spec.name):
            changes |= {"source": "fixed", "effects": False}
        return spec.changed(**changes)

    def approval(self, name: str) -> str:
        """Whether a call needs approval, which only studio.toml decides."""
        if self.runs_script(name):
            return "ask"
        if declared := self.declared(name).approval:
            return declared
        if self.is_python(name):
            return "ask"
        if self.is_fixed(name):
            return "auto"
        if server := self.config.server_of(name):
            return self.config.mcp[server].approval
        if self.config.api_of(name):
            with suppress(ToolError):
                return self._operation(name).approval
            return "ask"
        return "ask" if name in ("nostr_dm_send", "model_set") else "auto"

    async def _function(self, name: str) -> FunctionTool:
        return self.backends.tools.get(name) or await self._handler(self.declared(name).handler)

    async def _handler(self, handler: str | None) -> FunctionTool:
        return await self.backends.handlers.find(self.library, str(handler))


def _no_backend(name: str) -> ToolError:
    return ToolError(f"[tools.{name}] in studio.toml needs a handler or a fixed answer (returns)")
