"""Joins the fragments of streamed tool calls, however a server numbers and repeats them."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from studio.text import json_object

_SIGNATURES = ("provider_specific_fields", "extra_content")
_OBJECT_START = re.compile(r"\s*(?=\{)")
_DECODER = json.JSONDecoder()


@dataclass
class StreamedCall:
    """One tool call, as far as it has arrived."""

    id: str = ""
    name: str = ""
    fragments: list[str] = field(default_factory=list)
    signature: dict[str, Any] = field(default_factory=dict)
    """Fields that its provider must be sent again with the call."""

    @property
    def is_complete(self) -> bool:
        ends = bool(self.fragments) and self.fragments[-1].rstrip().endswith("}")
        return ends and json_object("".join(self.fragments)) is not None

    def argument_objects(self) -> list[str]:
        """Usually one. Servers also send `{}` first, repeat the arguments whole, or run two calls together."""
        text = "".join(self.fragments).strip()
        objects, end = [], 0
        with suppress(ValueError, RecursionError):
            while start := _OBJECT_START.match(text, end):
                end = _DECODER.raw_decode(text, start.end())[1]
                objects.append(text[start.end() : end])
        if end == len(text):
            distinct = {json.dumps(json.loads(found)): found for found in objects}
            return [found for key, found in distinct.items() if key != "{}"] or ["{}"]
        last = self.fragments[-1]
        is_cumulative = json_object(last) is not None and all(map(last.startswith, self.fragments))
        return [last if is_cumulative else text]


class StreamedCalls:
    """The tool calls of one answer.

    The format says that `index` identifies a call. Real servers give every call index 0, or every
    fragment a new id or index, or every call the same id, so a fragment's content decides too.
    """

    def __init__(self, tool_names: Collection[str]) -> None:
        self.tool_names = tool_names
        self.calls: list[StreamedCall] = []
        self.argument_chars = 0
        self._by_index: dict[object, StreamedCall] = {}
        self._by_id: dict[str, StreamedCall] = {}

    def add(self, fragment: dict[str, Any]) -> None:
        function = fragment.get("function") or {}
        index, id, name = fragment.get("index"), str(fragment.get("id") or ""), function.get("name") or ""
        arguments = function.get("arguments") or ""
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments, ensure_ascii=False)
        call = self._continued(index, id, name, arguments)
        if call is None:
            if not (id or name or arguments):
                return
            self.calls.append(call := StreamedCall())
        self._by_index[index] = self._by_id[id] = call
        call.id = call.id or id
        if name != call.name:
            call.name = name if name.startswith(call.name) else call.name + name
        call.fragments += [arguments] if arguments else []
        call.signature |= {key: fragment[key] for key in _SIGNATURES if fragment.get(key)}
        self.argument_chars += len(arguments)

    def _continued(self, index: object, id: str, name: str, arguments: str) -> StreamedCall | None:
        """The call that a fragment belongs to, or None if it starts one."""
        at_index, with_id = self._by_index.get(index), self._by_id.get(id) if id else None
        call = at_index if at_index and at_index.id == id else with_id or at_index
        if call is None:
            return self.calls[-1] if self.calls and not name and not id else None
        has_new_id = bool(id and call.id and not with_id)
        if not name or not call.name:
            return None if has_new_id and call.is_complete and not name and not arguments else call
        if name != call.name:
            is_name_unfinished = not (call.fragments or has_new_id or call.name in self.tool_names)
            return call if is_name_unfinished and call is at_index else None
        if not has_new_id and (call is at_index or call.fragments):
            return call  # If this repeats it or adds a second object, `argument_objects` sorts that out.
        is_whole = json_object(arguments) is not None
        awaits_value = "".join(call.fragments[-2:]).rstrip().endswith((":", "[", ","))
        starts_another = (
            not arguments or call.is_complete or (is_whole and call.fragments and not awaits_value)
        )
        return None if starts_another else call

    def finished(self) -> Iterator[tuple[StreamedCall, str]]:
        """Each call with its arguments. One that was sent twice, id and all, counts once."""
        seen = set()
        for call in self.calls:
            for arguments in call.argument_objects():
                if (key := (call.id or id(call), call.name, arguments)) not in seen:
                    seen.add(key)
                    yield call, arguments
