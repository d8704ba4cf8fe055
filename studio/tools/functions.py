"""A typed Python function as a tool: its signature and docstring give the schema."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cached_property, partial
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from studio.errors import ToolError
from studio.tools.base import ToolContext

Result = TypeVar("Result")


async def in_thread(work: Callable[[], Result]) -> Result:
    """Run on a daemon thread of its own. Code that never returns then holds up neither a pool nor the exit."""
    outcome: Future[Result] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except (SystemExit, KeyboardInterrupt, StopIteration) as error:
            outcome.set_exception(ToolError(f"the handler raised {error!r}"))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return await asyncio.wrap_future(outcome)


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # Titles repeat the names, at a cost in tokens.


class Function:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.description = inspect.getdoc(function) or ""
        self._parameters = inspect.signature(function).parameters

    @cached_property
    def _arguments(self) -> type[BaseModel]:
        scope = getattr(inspect.unwrap(self.function), "__globals__", {})
        fields: dict[str, Any] = {}
        for index, (name, parameter) in enumerate(self._parameters.items()):
            if name != "ctx" and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                kind = Any if parameter.annotation is parameter.empty else parameter.annotation
                # Evaluated one by one, because `ctx` is often annotated with a name imported only for typing.
                kind = eval(kind, scope) if isinstance(kind, str) else kind
                default = ... if parameter.default is parameter.empty else parameter.default
                fields[f"p{index}"] = (
                    kind,
                    Field(default, alias=name),
                )  # Any name is then allowed, even `json`.
        return create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)

    @cached_property
    def schema(self) -> dict[str, Any]:
        schema = self._arguments.model_json_schema(schema_generator=_Untitled)
        return {key: value for key, value in schema.items() if key != "title"}

    async def __call__(self, arguments: dict[str, Any], ctx: ToolContext) -> Any:
        try:
            checked = self._arguments.model_validate(arguments)
        except ValidationError as failure:
            error = failure.errors()[0]
            raise ToolError(f"{'.'.join(map(str, error['loc']))}: {error['msg']}") from None
        values = {
            str(field.alias): getattr(checked, name) for name, field in self._arguments.model_fields.items()
        }
        if "ctx" in self._parameters:
            values["ctx"] = ctx
        call = partial(self.function, **values)
        result = call() if inspect.iscoroutinefunction(self.function) else await in_thread(call)
        try:
            return await result if inspect.isawaitable(result) else result
        except SystemExit as error:
            raise ToolError(f"the handler raised {error!r}") from None
