"""What a tool takes, for a person to read: from its schema, or from the text of tools.py without running it."""

import ast
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from studio.library.folder import HANDLERS
from studio.library.json_schemas import as_text
from studio.library.library import Library
from studio.messages import ToolSpec


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    required: bool
    description: str = ""


@dataclass(frozen=True)
class Outline:
    line: int
    description: str
    parameters: tuple[Parameter, ...]


def outline(library: Library, handler: str | None) -> Outline | None:
    module, _, name = (handler or "").partition(":")
    source = library.documents.get(HANDLERS)
    return outlines(source.text).get(name) if source and module == "tools" else None


@lru_cache(maxsize=2)
def outlines(text: str) -> dict[str, Outline]:
    """Each function by name. A text that is not valid Python has none."""
    try:
        statements = ast.parse(text).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}
    return {
        one.name: Outline(one.lineno, ast.get_docstring(one) or "", _parameters(one.args))
        for one in statements
        if isinstance(one, ast.FunctionDef | ast.AsyncFunctionDef)
    }


def _parameters(given: ast.arguments) -> tuple[Parameter, ...]:
    defaults = [*[None] * (len(given.args) - len(given.defaults)), *given.defaults, *given.kw_defaults]
    return tuple(
        Parameter(one.arg, ast.unparse(one.annotation) if one.annotation else "any", default is None)
        for one, default in zip((*given.args, *given.kwonlyargs), defaults, strict=False)
        if one.arg != "ctx" and "ToolContext" not in ast.unparse(one)
    )


def parameters_of(spec: ToolSpec) -> list[Parameter]:
    """A server's schema is a stranger's, so nothing of its shape is taken for granted."""
    properties, required = spec.parameters.get("properties"), spec.parameters.get("required")
    return [
        Parameter(name, _type_of(one), isinstance(required, list) and name in required, _about(one))
        for name, one in (properties.items() if isinstance(properties, dict) else ())
    ]


def _type_of(schema: Any) -> str:
    if not isinstance(schema, dict):
        return "any"
    if isinstance(choices := schema.get("enum"), list):
        return " | ".join(map(as_text, choices))
    if isinstance(choices := schema.get("anyOf") or schema.get("oneOf"), list):
        return " | ".join(map(_type_of, choices))
    if (kind := schema.get("type", "object" if "$ref" in schema else "any")) == "array":
        return f"list of {_type_of(schema.get('items'))}"
    return " | ".join(map(str, kind)) if isinstance(kind, list) else str(kind)


def _about(schema: Any) -> str:
    return str(schema.get("description", "")) if isinstance(schema, dict) else ""
