"""The model that calls no model, for looking at routes and plans."""

import json
import math
from collections.abc import AsyncGenerator
from typing import Any

from studio.messages import Message
from studio.models.protocol import Answer, Chunk, Delta, ModelRequest
from studio.text import count, estimate_tokens

DRY_RUN = "dry-run"
_MAX_VALUES = 10_000
_MAX_DEPTH = 40


async def dry_run(request: ModelRequest) -> AsyncGenerator[Chunk, None]:
    text = _describe(request) if request.output is None else json.dumps(minimal_value(request.output))
    yield Delta(text)
    yield Answer(Message(role="assistant", content=text), cost=0.0)


def _describe(request: ModelRequest) -> str:
    tokens = sum(estimate_tokens(message.content) for message in request.messages)
    tools = ", ".join(tool.name for tool in request.tools) or "none"
    return (
        f"Dry run: {request.step} would send {count(len(request.messages), 'message')} "
        f"(about {count(tokens, 'token')}). No model was called. Tools offered: {tools}."
    )


def minimal_value(schema: dict[str, Any]) -> Any:
    """The smallest value that meets a schema. A string with a `pattern` needs an entry in `examples`."""
    return _ValueBuilder(schema).of(schema)


class _ValueBuilder:
    def __init__(self, root: dict[str, Any]) -> None:
        self.root, self.left = root, _MAX_VALUES

    def of(self, schema: Any, depth: int = 0) -> Any:
        from studio.library.json_data.dialects import in_latest_dialect

        self.left -= 1
        if not isinstance(schema, dict) or depth > _MAX_DEPTH or self.left < 0:
            return None
        schema = in_latest_dialect(schema)
        if (merged := self._merged(schema)) is not None:
            return self.of(merged, depth + 1)
        if "const" in schema:
            return schema["const"]
        if choices := schema.get("enum") or schema.get("examples"):
            return choices[0]
        kind = schema.get("type", "object")
        match kind[0] if isinstance(kind, list) else kind:
            case "object":
                properties = schema.get("properties", {})
                return {name: self.of(properties.get(name), depth + 1) for name in schema.get("required", ())}
            case "array":
                first, length = schema.get("prefixItems", []), min(int(schema.get("minItems", 0)), self.left)
                items = [*first, *[schema.get("items")] * length][:length]
                return [self.of(item, depth + 1) for item in items]
            case "string":
                self.left -= (length := min(int(schema.get("minLength", 0)), self.left))
                return "dry run".ljust(length, ".")[: int(schema.get("maxLength", _MAX_VALUES))]
            case "integer" | "number":
                return _number(schema)
            case other:
                return False if other == "boolean" else None

    def _merged(self, schema: dict[str, Any]) -> dict[str, Any] | None:
        """The schema with its reference, or its first choice, folded in. None if it has neither."""
        key = next((key for key in ("$ref", "allOf", "anyOf", "oneOf") if key in schema), None)
        if key is None:
            return None
        choices = [self._referred(schema[key])] if key == "$ref" else schema[key]
        merged = {name: value for name, value in schema.items() if name != key}
        for part in (part for part in choices[: None if key == "allOf" else 1] if isinstance(part, dict)):
            merged |= part | {
                "required": list(dict.fromkeys([*merged.get("required", ()), *part.get("required", ())])),
                "properties": merged.get("properties", {}) | part.get("properties", {}),
            }
        return merged

    def _referred(self, reference: str) -> Any:
        found: Any = self.root
        for key in reference.split("/")[1:]:
            found = found.get(key) if isinstance(found, dict) else None
        return found


def _number(schema: dict[str, Any]) -> float:
    low = max(schema.get("minimum", -math.inf), schema.get("exclusiveMinimum", -math.inf))
    high = min(schema.get("maximum", math.inf), schema.get("exclusiveMaximum", math.inf))
    step = schema.get("multipleOf", 1)
    excluded = schema.get("exclusiveMinimum"), schema.get("exclusiveMaximum")
    bounds = filter(math.isfinite, (low, high))
    near = [(bound // step + offset) * step for bound in bounds for offset in (0, 1, -1)]
    fitting = (item for item in (0, *near, (low + high) / 2) if low <= item <= high and item not in excluded)
    return next(fitting, 0)
