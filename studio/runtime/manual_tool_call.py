"""One tool call that no model asked for, through the same executor as one that a model did."""

from studio.errors import InputError
from studio.messages import ToolCall
from studio.planning.plan import Plan
from studio.runtime.context_values import resolve_context
from studio.runtime.executor import ToolExecutor
from studio.runtime.turn_context import TurnContext
from studio.text import unknown
from studio.trace import CallTrace

_STEP = "(by hand)"


async def call_tool_manually(ctx: TurnContext, name: str, arguments: str) -> CallTrace:
    if name not in (declared := ctx.library.config.tool_names()):
        raise InputError(unknown("tool", name, declared))
    ctx.begin_aside()
    executor = ToolExecutor(ctx, _STEP, Plan(agent=ctx.agent, skills=(), fragments=(), tools=(name,), llm=""))
    await executor.prepare()
    if executor.specs[name].source == "python":  # No other kind is given the context.
        ctx.context = {entry.key: entry.value for entry in await resolve_context(ctx) if entry.present}
    await executor.run(ToolCall(id="by-hand", name=name, arguments=arguments))
    return ctx.trace.steps[_STEP].calls[0]
