"""The [tools.NAME] table of studio.toml: what a tool does, and what must hold before it runs."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from studio.library.schema import HANDLER_PATTERN, Table

_FILL_SOURCE = re.compile(r"sender|context(\.[^.\s]+)+")


def _as_paths(keys: Any) -> Any:
    names = [keys] if isinstance(keys, str) else keys
    return {str(name): name for name in names} if isinstance(names, list) else keys


class Rule(Table):
    """One of a tool's `rules`."""

    require: str = Field(
        description="CEL over args, context, sender and calls. The call runs only if it is true."
    )
    otherwise: str = Field("A rule forbids this call.", description="What the model is told if it is not.")


class Tool(Table):
    """A [tools.NAME] table: a Python or fixed tool, or settings for another."""

    handler: str | None = Field(
        None, pattern=HANDLER_PATTERN, description='The function to call: "tools:name".'
    )
    approval: Literal["auto", "ask", "confirm"] | None = Field(
        None,
        description="ask (staff must agree; default for handlers and MCP), confirm (the user must) or auto.",
    )
    question: str | None = Field(
        None,
        description="What confirm asks, with {{args.NAME}}. Default: the description and every argument.",
    )
    ask_if: str | None = Field(None, description="CEL, as in rules. If it is true, staff must agree too.")
    rules: list[Rule] = Field([], description="What must hold for a call to run.")
    hands_off: bool = Field(False, description="Once it succeeds, staff have the conversation.")
    description: str | None = Field(None, description="What the model is told. Default: the docstring.")
    parameters: dict[str, Any] | None = Field(None, description="A JSON Schema for the arguments.")
    returns: Any = Field(None, description="A fixed answer, for authoring before the backend exists.")
    sets: Annotated[
        dict[str, str], BeforeValidator(_as_paths, json_schema_input_type=dict[str, str] | list[str] | str)
    ] = Field(
        {}, description='Context keys that its result sets: a field\'s name, or { key = "path.in.result" }.'
    )
    fill: dict[str, str] = Field(
        {},
        description='Arguments that the model neither sees nor sets: { customer = "context.customer.id" }.',
    )

    @field_validator("fill")
    @classmethod
    def _sources(cls, fill: dict[str, str]) -> dict[str, str]:
        if not all(map(_FILL_SOURCE.fullmatch, fill.values())):
            raise ValueError('should give each argument "sender" or a path such as "context.customer.id"')
        return fill

    @property
    def is_own(self) -> bool:
        """Whether the table says what the tool does, and does not merely adjust a built-in or an MCP one."""
        return bool(self.handler) or self.returns is not None
