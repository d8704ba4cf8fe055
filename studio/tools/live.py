"""The real tools of one version of a workspace."""

from collections.abc import Mapping
from typing import Any

from studio.errors import ToolError
from studio.library.config import Tool
from studio.library.library import Library
from studio.messages import ToolSpec
from studio.tools.base import ToolContext
from studio.tools.functions import Function
from studio.tools.handlers import Handlers


class LiveTools:
    def __init__(
        self,
        library: Library,
        handlers: Handlers,
        tools: Mapping[str, Function],
        context: Mapping[str, Function],
    ) -> None:
        """`tools` and `context` are the host program's callables, which stand in for declared ones."""
        self.library = library
        self.handlers = handlers
        self.given_tools = tools
        self.given_context = context

    async def describe(self, name: str) -> ToolSpec:
        declared = self.library.config.tools.get(name, Tool())
        if function := await self._function(name):
            return ToolSpec(
                name=name,
                description=declared.description or function.description,
                parameters=declared.parameters or function.schema,
                source="python",
                approval=declared.approval or "ask",
                effects=True,
            )
        if declared.returns is None:
            raise ToolError(f"[tools.{name}] in studio.toml needs a handler or a fixed answer (returns)")
        return ToolSpec(
            name=name,
            description=declared.description or "",
            parameters=declared.parameters or {"type": "object", "properties": {}},
            approval=declared.approval or "auto",
        )

    async def call(self, name: str, arguments: dict[str, Any], ctx: ToolContext) -> Any:
        function = await self._function(name)
        return await function(arguments, ctx) if function else self.library.config.tools[name].returns

    def provides(self, key: str) -> bool:
        declared = self.library.config.context.get(key)
        return key in self.given_context or bool(declared and declared.handler)

    async def provide(self, key: str, ctx: ToolContext) -> Any:
        if key in self.given_context:
            return await self.given_context[key]({}, ctx)
        function = await self.handlers.find(self.library, str(self.library.config.context[key].handler))
        return await function({}, ctx)

    async def _function(self, name: str) -> Function | None:
        if name in self.given_tools:
            return self.given_tools[name]
        declared = self.library.config.tools.get(name)
        return (
            await self.handlers.find(self.library, declared.handler)
            if declared and declared.handler
            else None
        )
