"""A handler's signature and docstring, read from the text of tools.py without running it."""

import ast
from dataclasses import dataclass
from functools import lru_cache

from studio.library.folder import HANDLERS
from studio.library.library import Library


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
