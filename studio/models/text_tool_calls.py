"""Reads tool calls that a model wrote into its text, because its server did not parse them.

Each family of models has its own markup. After the opening marker they come in three shapes: XML
elements, JSON, and Python calls.
"""

import ast
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from studio.messages import ToolSpec

CALL_MARKERS = (
    *("<tool_call>", "<tool_calls>", "<tool_use>", "<TOOLCALL>", "<minimax:tool_call>", "<seed:tool_call>"),
    *("<function=", "<function_call>", "<function_calls>", "<invoke name=", "[TOOL_CALLS]", "[TOOL_REQUEST]"),
    *("<|python_tag|>", "<|START_ACTION|>", "<|tool_call", "<｜tool▁call", "<｜DSML｜"),
    *("<|channel|>commentary to=", "<tools>"),
)
"""What the markups start with."""

UNREADABLE_CALL = "the model wrote a tool call that cannot be read, so nothing ran"

TextCall = tuple[str, str]
"""A tool's name, and its arguments as JSON text."""

_INVENTED_RESULT = re.compile(r"<(tool_response|tool_result|function_results)>")
_XML_CALL = re.compile(r'<(?:function=|(?:｜DSML｜)?invoke name="|tool_call>\s*(?=[\w.-]+\s*<))([\w.-]+)')
_XML_ARGUMENT = re.compile(
    r'<(?:parameter=([\w.-]+)>|(?:｜DSML｜)?parameter name="([^"]+)"[^<>]*>|arg_key>([^<]+)</arg_key>\s*<arg_value>)'
)
_XML_ARGUMENT_END = re.compile(r"</(?:(?:｜DSML｜)?parameter|arg_value)>")
_JSON_START = re.compile(r'\{\s*["}]')
_WRAPPING = re.compile(r"<[|｜/]?[\w:▁]+[|｜]?>|\[[A-Z_]+\]|```\w*")
_CALL_KEYS = {
    "name",
    "tool",
    "tool_name",
    "arguments",
    "parameters",
    "args",
    "input",
    "id",
    "tool_call_id",
    "type",
}
_DECODER = json.JSONDecoder(strict=False)


def read_marked_calls(text: str, tools: Mapping[str, ToolSpec]) -> list[TextCall]:
    """The calls in text that starts with one of CALL_MARKERS. Empty unless all of them can be read."""
    text = _INVENTED_RESULT.split(text, maxsplit=1)[0]
    for read in (_python_calls, _xml_calls, _json_calls):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if calls := list(read(text, tools)):
                return calls
    return []


def read_bare_calls(text: str, tools: Mapping[str, ToolSpec]) -> list[TextCall]:
    """The calls in an answer with no marker, which must be nothing but calls to tools on offer."""
    body = text.strip().removesuffix("```").strip()
    calls = read_marked_calls(body, tools) if body.endswith(("}", "]", ")", ">")) else []
    return calls if all(name in tools for name, _ in calls) else []


def _xml_calls(text: str, tools: Mapping[str, ToolSpec]) -> Iterator[TextCall]:
    _, *parts = _XML_CALL.split(text)
    for name, body in zip(parts[::2], parts[1::2], strict=True):
        properties = tools[name].parameters.get("properties", {}) if name in tools else {}
        *elements, rest = _XML_ARGUMENT_END.split(body)
        if _XML_ARGUMENT.search(rest) or "</" not in rest or (not elements and "{" in rest):
            raise ValueError("cut short, or its arguments are JSON")
        arguments = {}
        for element in elements:
            if not (tag := _XML_ARGUMENT.search(element)):
                raise ValueError("an argument has no name")
            key = tag[1] or tag[2] or tag[3]
            arguments[key] = _typed(element[tag.end() :].strip("\n"), properties.get(key))
        yield name, json.dumps(arguments, ensure_ascii=False)


def _typed(text: str, schema: Any) -> Any:
    """XML does not quote strings, so only the schema tells the number 12 from the text "12"."""
    options = [schema, *schema.get("anyOf", ())] if isinstance(schema, dict) else []
    if not any("string" in option.get("type", "") for option in options if isinstance(option, dict)):
        with suppress(ValueError):
            return json.loads(text.strip().lower() if text.strip() in ("True", "False") else text)
    return text


def _json_calls(text: str, tools: Mapping[str, ToolSpec]) -> Iterator[TextCall]:
    """Each object is either the arguments of the tool named just before it, or a whole call."""
    end = 0
    while found := _JSON_START.search(text, end):
        words = re.findall(r"[\w-]+", _WRAPPING.sub(" ", text[end : found.start()]))
        value, end = _DECODER.raw_decode(text, found.start())
        if named := [word for word in words[-3:] if word in tools]:
            yield named[-1], json.dumps(value, ensure_ascii=False)
        else:
            yield from map(_whole_call, value.get("tool_calls") or [value])


def _whole_call(value: Any) -> TextCall:
    match value:
        case {"function": dict(inner)}:
            return _whole_call(inner)
        case {"name": str(name)} | {"tool": str(name)} | {"tool_name": str(name)} if (
            value.keys() <= _CALL_KEYS
        ):
            given: Any = next(
                (value[key] for key in ("arguments", "parameters", "args", "input") if key in value), {}
            )
            return name, given if isinstance(given, str) else json.dumps(given or {}, ensure_ascii=False)
    raise ValueError("not a call")


def _python_calls(text: str, tools: Mapping[str, ToolSpec]) -> Iterator[TextCall]:
    """`[look(room="attic")]`. It is parsed, never run, and only literals are read."""
    source = re.sub(r"\A(\s*(<[^<>]+>|```\w*))+|<[^<>]+>\s*\Z", "", text).strip()
    tree = ast.parse(source, mode="eval").body
    for node in tree.elts if isinstance(tree, ast.List) else [tree]:
        match node:
            case ast.Call(func=ast.Name(id=name), args=[], keywords=keywords):
                arguments = {keyword.arg: ast.literal_eval(keyword.value) for keyword in keywords}
                yield name, json.dumps(arguments, ensure_ascii=False)
            case _:
                raise ValueError("not a call")
