"""One run of one MCP server, shared by every conversation that needs it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from studio.errors import ToolError, describe
from studio.messages import ToolSpec
from studio.system.daemon_threads import in_daemon_thread
from studio.tools.mcp.launch_config import LaunchConfig
from studio.tools.mcp.log import ServerLog
from studio.tools.mcp.results import value_of

if TYPE_CHECKING:
    from mcp import Client

State = Literal["stopped", "starting", "running", "failed"]
Result = TypeVar("Result")

_MOST_PAGES = 1000
_PROBE_SECONDS = 2.0
_LAST_OUTPUT_SECONDS = 2.0


class SessionExpiredError(ToolError):
    """The server no longer has our session, so it ran nothing and the request can be made again."""


class Connection:
    """A session with a server. Its own task holds the SDK's client, so a cancelled turn cannot close it."""

    def __init__(
        self, name: str, launch: LaunchConfig, timeout: float, log: ServerLog, after: set[Any]
    ) -> None:
        """It starts once the tasks in `after` have ended, since two copies may want one port or lock."""
        self.name, self.launch, self.timeout, self.log = name, launch, timeout, log
        self.state: State = "starting"
        self.problem = ""
        self.retired = False
        """It takes no new request, and stops after the last one."""
        self.users = 0
        self._tools: dict[str, ToolSpec] = {}
        self._output_schemas: dict[str, dict[str, Any] | None] = {}
        self._changes = self._listed_at = 0
        self._client: Client
        self._settled, self._stop, self._gone = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._probe: asyncio.Task[None] | None = None
        self.task = asyncio.create_task(self._run(after))

    def retire(self) -> None:
        self.retired = True
        if not self.users:
            self.stop()

    def stop(self) -> None:
        if self.state == "starting":
            self.task.cancel()
        if self.state != "failed":
            self.state, self.problem = "stopped", "it was stopped"
        self.retired = True
        self._settled.set()
        self._stop.set()

    async def responsive(self) -> None:
        """Wait until it is known whether a request that got no answer left the server hanging."""
        if self._probe and not self._probe.done():
            await asyncio.wait([self._probe])

    async def tools(self, *, fresh: bool = False) -> dict[str, ToolSpec]:
        async def listed() -> dict[str, ToolSpec]:
            if fresh or self._listed_at != self._changes:
                await self._list()
            return self._tools

        return await self._request(listed)

    async def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        result = await self._request(lambda: self._client.call_tool(tool, arguments))
        try:
            return self.log.without_tokens(value_of(result, self._output_schemas.get(tool)))
        except ToolError as error:
            raise ToolError(self.log.without_tokens(str(error))) from None

    async def _request(self, send: Callable[[], Awaitable[Result]]) -> Result:
        self.users += 1
        try:
            await self._settled.wait()
            if self.state != "running":
                raise ToolError(f"server {self.name} did not start: {self.problem}")
            deadline = time.monotonic() + self.timeout
            try:
                return await send()
            except asyncio.CancelledError:
                if self.state == "running" and (self._probe is None or self._probe.done()):
                    self._probe = asyncio.create_task(self._check_alive(deadline))
                raise
            except Exception as error:
                raise await self._explained(error) from error
        finally:
            self.users -= 1
            if self.retired:
                self.retire()

    async def _explained(self, error: Exception) -> ToolError:
        from mcp import ConnectionClosedError, SessionNotFoundError

        if isinstance(error, SessionNotFoundError):
            self.retired = True
            return SessionExpiredError(f"server {self.name} has lost its session")
        if not isinstance(error, ConnectionClosedError):
            return ToolError(f"server {self.name}: {self._reason(error)}")
        await self._fail_with_last_output(self._reason(error))
        return ToolError(f"server {self.name} went away before it answered, effect unknown: {self.problem}")

    async def _check_alive(self, deadline: float) -> None:
        """Stop the server if it hangs. A busy one may not answer, so it gets the cancelled request's time too."""
        try:
            left = max(0, deadline - time.monotonic())
            async with asyncio.timeout(left + min(self.timeout, _PROBE_SECONDS)):
                with suppress(Exception):  # Even an error is an answer.
                    await self._client.list_tools()
        except TimeoutError:
            self._fail("it stopped answering")
            self.stop()

    async def _run(self, after: set[Any]) -> None:
        try:
            if after:
                await asyncio.wait(after)
            transports = await in_daemon_thread(lambda: import_module("studio.tools.mcp.transports"))
            self.log.note("connecting" if self.launch.url else "starting")
            late = f"it did not answer within tool_timeout ({self.timeout:g} s)"
            # Not a timeout around the block: that would tell those who wait only after the slow shutdown.
            timer = asyncio.get_running_loop().call_later(self.timeout, self._give_up, late)
            async with transports.connect(self.launch, self.log, self._ended, self._changed) as client:
                self._client = client
                await self._list()
                timer.cancel()
                self.state = "running"
                self.log.note(f"running, protocol {client.protocol_version}")
                self._settled.set()
                await self._stop.wait()
        except Exception as error:
            await self._fail_with_last_output(self._reason(error))
        finally:
            if self.state != "failed":
                self.state = "stopped"
                self.log.note("stopped")
            self.stop()

    async def _list(self) -> None:
        tools, cursor, changes = {}, None, self._changes
        for _ in range(_MOST_PAGES):
            page = await self._client.list_tools(cursor=cursor)
            for tool in page.tools:  # Its annotations, such as read-only, are a stranger's word: ignored.
                self._output_schemas[tool.name] = tool.output_schema
                tools[tool.name] = ToolSpec(
                    name=tool.name,
                    description=self.log.without_tokens(tool.description or ""),
                    parameters=tool.input_schema,
                    source="mcp",
                    approval="ask",
                    effects=True,
                )
            if (cursor := page.next_cursor) is None:  # An empty cursor is a cursor.
                self._tools, self._listed_at = tools, changes
                return
        raise ToolError(f"its list of tools has more than {_MOST_PAGES:,} pages")

    def _changed(self) -> None:
        self._changes += 1

    def _ended(self) -> None:
        self._gone.set()
        if self.state == "running":
            self._fail(self.log.last_words() or "it exited")

    def _give_up(self, problem: str) -> None:
        if self.state == "starting":
            self._fail(problem)
            self.task.cancel()

    async def _fail_with_last_output(self, reason: str) -> None:
        if self.launch.command and self.state in ("starting", "running"):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._gone.wait(), _LAST_OUTPUT_SECONDS)
        self._fail(self.log.last_words() or reason)

    def _fail(self, problem: str) -> None:
        if self.state in ("starting", "running"):
            self.state, self.problem = "failed", problem
            self.log.note(f"failed: {problem}")
            self._settled.set()
            self.retire()

    def _reason(self, error: BaseException) -> str:
        from mcp import MCPError
        from mcp.client.oauth import OAuthError

        from studio.tools.mcp.oauth import explain

        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, MCPError) and error.__cause__:
            error = error.__cause__
        if isinstance(error, OAuthError) and self.launch.sign_in:
            return explain(error, self.launch.sign_in)
        return str(self.log.without_tokens(error.message if isinstance(error, MCPError) else describe(error)))
