"""What a Didactyl event's tags and content mean as a skill's keys, and which tags say a skill's keys."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from studio.authoring.formats.portable_skill import safe_name
from studio.library.config import BUILT_IN_TOOLS
from studio.library.validation.authority import tools_named
from studio.text import json_object

Tags = list[list[Any]]
Keys = dict[str, Any]

OUR_TAG = "skill_studio"
"""Holds, as JSON, the keys that no Didactyl tag can say."""

_NUMBERS = {"temperature": (float, 0, 2), "max_tokens": (int, 1, 10**9)}
_REFERENCE = re.compile(r"(?<!\\)\{\{([^{}\n]+)\}\}")


def values(tags: Tags, name: str) -> list[str]:
    return [str(value) for tag in tags if tag[:1] == [name] for value in tag[1:]]


def first(tags: Tags, name: str) -> str | None:
    return next(iter(values(tags, name)), None)


def old_content(content: str) -> dict[str, Any] | None:
    """Older events hold JSON with `description` and `template` where newer ones hold Markdown."""
    fields = json_object(content) if content.lstrip().startswith("{") else None
    return fields if fields and isinstance(fields.get("template"), str) else None


def keys_of(tags: Tags, content: str, notes: list[str] | None = None) -> Keys:
    """The keys that the documented tags set. What could not be honoured is added to `notes`."""
    notes = [] if notes is None else notes
    old = old_content(content) or {}
    prompt = old.get("template", content)
    include = values(tags, "requires_skill")
    unsafe = {name: safe_name(name) for name in include if safe_name(name) != name}
    keys = {
        "description": first(tags, "description") or str(old.get("description") or ""),
        **_trigger(tags, notes),
        "llm": first(tags, "llm"),
        **dict(_numbers(tags, notes)),
        "tools": list(dict.fromkeys([*values(tags, "requires_tool"), *tools_named(prompt, BUILT_IN_TOOLS)])),
        "include": list(dict.fromkeys(map(safe_name, include))),
        "prompt": _REFERENCE.sub(lambda item: f"{{{{{unsafe.get(item[1], item[1])}}}}}", prompt),
    }
    return {key: value for key, value in keys.items() if value not in (None, "", [])}


def _trigger(tags: Tags, notes: list[str]) -> Keys:
    """A trigger that cannot be honoured stops the skill from firing, rather than letting it fire for anyone."""
    trigger, wanted = first(tags, "trigger"), first(tags, "filter")
    if trigger is None:
        return {}
    if trigger == "chain" and wanted:
        condition = first(tags, "chain_condition")
        when = json_object(condition)
        if when is None and condition and not condition.lstrip().startswith("{"):
            when = {"previous_output_contains": condition}
        if when is not None or not condition:
            return {"after": [safe_name(wanted)], "when": when or None}
        wanted = condition
    if trigger == "dm" and (rule := json_object(wanted or "{}")) is not None and set(rule) <= {"from"}:
        sender = rule.get("from", "any")
        senders = sender if isinstance(sender, list) else [sender]
        if senders and all(isinstance(sender, str) for sender in senders):
            return {"route": "always", "sender": None if sender == "any" else senders}
    notes.append(
        f'its {trigger} trigger ({wanted or "no filter"}) cannot run here, so it has route = "never"'
    )
    return {"route": "never"}


def _numbers(tags: Tags, notes: list[str]) -> Iterator[tuple[str, float]]:
    for name, (kind, lowest, highest) in _NUMBERS.items():
        if (text := first(tags, name)) is None:
            continue
        try:
            number = kind(text)
        except ValueError:
            number = -1
        if lowest <= number <= highest:
            yield name, number
        else:
            notes.append(f"{name} '{text}' is not a number from {lowest} to {highest:,}, so it is not set")


def tags_of(name: str, keys: Mapping[str, Any]) -> dict[str, Tags]:
    """The tags that say these keys, in groups that change together."""
    settings = {
        key: [[key, str(keys[key]).removesuffix(".0")]] if key in keys else [] for key in ("llm", *_NUMBERS)
    }
    return {
        "d": [["d", name]],
        "description": [["description", keys["description"]]] if "description" in keys else [],
        "trigger": _trigger_tags(keys),
        **settings,
        "requires_tool": [["requires_tool", tool] for tool in keys.get("tools", ())],
        "requires_skill": [["requires_skill", skill] for skill in keys.get("include", ())],
        "chain_condition": [["chain_condition", compact(keys["when"])]] if keys.get("when") else [],
    }


def group_of(tag: list[Any]) -> str:
    return "trigger" if tag[:1] == ["filter"] else str(tag[0]) if tag else ""


def _trigger_tags(keys: Mapping[str, Any]) -> Tags:
    if keys.get("after"):
        return [["trigger", "chain"], ["filter", keys["after"][0]]]
    if keys.get("route") != "always":
        return []
    return [["trigger", "dm"], *(["filter", compact({"from": name})] for name in keys.get("sender", ())[:1])]


def compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
