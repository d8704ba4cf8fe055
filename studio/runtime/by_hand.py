"""One tool call that no model asked for, through the same executor as one that a model did."""

from studio.errors import InputError
from studio.messages import ToolCall
from studio.planning.plan import Plan
from studio.runtime.context import resolve_context
from studio.runtime.executor import Executor
from studio.runtime.scope import Scope
from studio.text import unknown
from studio.trace import CallTrace

_STEP = "(by hand)"


async def run_by_hand(scope: Scope, name: str, arguments: str) -> CallTrace:
    if name not in (declared := scope.library.config.tool_names()):
        raise InputError(unknown("tool", name, declared))
    scope.begin_aside()
    executor = Executor(scope, _STEP, Plan(agent=scope.agent, skills=(), fragments=(), tools=(name,), llm=""))
    await executor.prepare()
    if executor.specs[name].source == "python":  # No other kind is given the context.
        scope.context = {one.key: one.value for one in await resolve_context(scope) if one.present}
    await executor.run(ToolCall(id="by-hand", name=name, arguments=arguments))
    return scope.trace.steps[_STEP].calls[0]
