"""An MCP tool's result as one value, which keeps its structure so that a field can be read from it."""

from typing import TYPE_CHECKING, Any

from studio.errors import ToolError
from studio.library.json_data.values import as_text, violation
from studio.text import json_object

if TYPE_CHECKING:
    from mcp.types import CallToolResult


def value_of(result: "CallToolResult", output_schema: dict[str, Any] | None) -> Any:
    """Structured content, or a JSON object sent as text, is a dict. Other text beside it is its `_text`.

    A result that misses the tool's output schema gets a note and is no error, since the tool has run."""
    text, structured = "\n".join(map(_text_of, result.content)), result.structured_content
    parsed = json_object(text)
    if structured is None:
        value = parsed or text
    elif not text or parsed == structured:
        value = structured
    elif _wraps(structured, text):
        value = structured["result"]
    else:
        value = _with_text(structured, "_text", text)
    if result.is_error:
        raise ToolError(as_text(value) or "the server reported an error")
    checked = parsed if structured is None else structured
    if output_schema and (
        problem := "it is not structured" if checked is None else violation(checked, output_schema)
    ):
        return _with_text(value, "_note", f"The tool ran, but its result misses its output schema: {problem}")
    return value


def _text_of(block: Any) -> str:
    text = getattr(getattr(block, "resource", block), "text", None)
    return text or ("" if block.type == "text" else f"[{block.type} {getattr(block, 'uri', 'not shown')}]")


def _wraps(structured: Any, text: str) -> bool:
    """Python servers send a plain value as text, and again as {"result": value}."""
    return structured in ({"result": text}, json_object(f'{{"result": {text}}}'))


def _with_text(value: Any, key: str, text: str) -> dict[str, Any]:
    return {**(value if isinstance(value, dict) else {"result": value}), key: text}
