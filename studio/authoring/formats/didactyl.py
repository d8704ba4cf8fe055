"""Didactyl skill events, in and out without loss.

An import keeps the event's tags under `foreign.didactyl`. An export starts from those and rewrites only the
tags whose keys were edited since, so order, spelling and unknown tags survive.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from studio.authoring.formats import didactyl_tags as tagging
from studio.authoring.formats.didactyl_tags import OUR_TAG, Keys, Tags, compact, first
from studio.authoring.formats.portable_skill import (
    SkillToImport,
    SkippedFile,
    as_literal,
    safe_name,
)
from studio.errors import InputError
from studio.library.config import Config
from studio.library.library import Library
from studio.library.schema import split_chain
from studio.library.skill import Skill, digest
from studio.library.toml.skill_file import skill_toml
from studio.text import json_object

PUBLIC, PRIVATE, ADOPTED = 31123, 31124, 10123

_CIPHERTEXT = re.compile(r"[A-Za-z0-9+/]{130,}={0,2}|[A-Za-z0-9+/=]+\?iv=[A-Za-z0-9+/=]+")
_MAKERS = {"claude": "anthropic", "gemini": "gemini", "deepseek": "deepseek", "mistral": "mistral"}
_WITHOUT_EFFECT = ("scope", "seed", "tools")

Event = dict[str, Any]


def is_event(value: dict[str, Any]) -> bool:
    return "kind" in value or "tags" in value


def read_events(
    events: Sequence[tuple[str, Event]], library: Library
) -> Iterator[SkillToImport | SkippedFile]:
    """Each event comes with its source. They are read together, since only that shows where a chain ends."""
    newest: dict[tuple[str, str | None], tuple[int, str]] = {}
    usable = []
    for source, event in events:
        if reason := _why_unusable(event):
            yield SkippedFile(source, reason)
            continue
        usable.append((source, event))
        if isinstance(made := event.get("created_at"), int):
            newest[_address(event)] = max(newest.get(_address(event), (made, source)), (made, source))
    links = [tagging.keys_of(event["tags"], "") for _, event in usable]
    waiting = (skill.spec for skill in library.entries if not library.named.keys() >= set(skill.spec.after))
    links += [{"after": spec.after, "when": spec.when} for spec in waiting]
    followed = {name for link in links for name in link.get("after", ())}
    always_followed = {name for link in links if not link.get("when") for name in link.get("after", ())}
    for source, event in usable:
        latest, place = newest.get(_address(event), (0, ""))
        name = safe_name(first(event["tags"], "d") or "")
        if isinstance(made := event.get("created_at"), int) and made < latest:
            yield SkippedFile(source, f"{place} is a newer version of {name}")
            continue
        try:
            # The end of a chain replies. So does a skill that a message triggers, whose direct answer would
            # otherwise be lost to a step that always follows it.
            trigger = first(event["tags"], "trigger")
            replies = name not in followed if trigger == "chain" else name in always_followed
            yield _read(event, source, replies, library.config)
        except InputError as error:
            yield SkippedFile(source, str(error))


def _with_provider(model: str, config: Config) -> str:
    """Didactyl sends a bare model name to the agent's default provider."""
    if "/" in model or model in config.aliases():
        return model
    default = config.expand(config.agent().llm)
    providers = [name.partition("/")[0] for name in default if "/" in name and not name.startswith("local/")]
    if provider := next(iter([*providers, *config.providers]), None):
        return f"{provider}/{model}"
    # With no provider to go by, one plain word is more likely an alias still to be declared.
    if model.isalpha():
        return model
    return f"{next((maker for start, maker in _MAKERS.items() if model.startswith(start)), 'openai')}/{model}"


def _address(event: Event) -> tuple[str, str | None]:
    return str(event.get("pubkey")), first(event["tags"], "d")


def _why_unusable(event: Event) -> str | None:
    kind, tags, content = event.get("kind"), event.get("tags"), event.get("content", "")
    if str(kind) not in (str(PUBLIC), str(PRIVATE)):
        what = "the list of adopted skills" if kind == ADOPTED else f"an event of kind {kind!r}"
        return f"this is {what}; a skill is of kind {PUBLIC} or {PRIVATE}"
    if not (isinstance(content, str) and isinstance(tags, list) and all(type(tag) is list for tag in tags)):
        return '"content" must be text and "tags" a list of lists'
    if not (first(tags, "d") or "").strip():
        return 'it has no name; add the tag ["d", "name"]'
    if kind == PRIVATE and _CIPHERTEXT.fullmatch(content):
        return "its content is encrypted; decrypt it with its author's key first"
    return None


def _read(event: Event, source: str, replies: bool, config: Config) -> SkillToImport:
    tags, content, notes = event["tags"], event.get("content", ""), list[str]()
    keys, name = tagging.keys_of(tags, content, notes), first(tags, "d") or ""
    ours = json_object(first(tags, OUR_TAG))
    kept = {key: value for key, value in event.items() if key != "content" and value is not None}
    record: dict[str, Any] = {"tags": kept.pop("tags"), "event": kept}
    if content != keys.get("prompt", ""):
        record["content"] = content
    if "id" in event or "sig" in event:
        record["signed"] = _signed_part(event)
    if ours is None and replies and keys.get("route") != "never":
        keys["reply"] = record["last"] = True
    written = split_chain(keys.get("llm", ""))
    if (models := [_with_provider(model, config) for model in written]) != written:
        keys["llm"] = record["llm"] = ", ".join(models)
        notes.append(f"its llm names no provider, so it is {keys['llm']}")
    keys = {key: value for key, value in (keys | (ours or {})).items() if value is not None}
    if idle := [tag for tag in _WITHOUT_EFFECT if first(tags, tag) is not None]:
        notes.append(f"kept without effect: {', '.join(idle)}")
    if ours is None or not _is_reproduced(event, safe_name(name), keys):
        keys["foreign"] = {"didactyl": record}
    return SkillToImport(safe_name(name), source, "toml", skill_toml(keys), notes=notes, original_name=name)


def _is_reproduced(event: Event, name: str, keys: Keys) -> bool:
    try:
        return _event(name, keys, {}) == event
    except (TypeError, LookupError):  # Keys of the wrong type, which validation will report.
        return False


def _signed_part(event: Event) -> str:
    return digest(compact([event["tags"], event.get("content", "")]))


def write_event(skill: Skill) -> tuple[Event, list[str]]:
    """The skill as an event, and what Didactyl will not make of it."""
    keys = skill.spec.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude={"foreign"})
    if skill.is_markdown and "prompt" in keys:
        keys["prompt"] = as_literal(keys["prompt"])
    record = skill.spec.foreign.get("didactyl", {})
    try:
        event = _event(skill.name, keys, record)
    except (TypeError, LookupError, AttributeError):
        raise InputError(f"{skill.settings_file.path}: [foreign.didactyl] is damaged; remove it") from None
    notes = []
    if ours := json_object(first(event["tags"], OUR_TAG)):
        notes.append(f"Didactyl has no tag for its {', '.join(ours)}; only Skill Studio reads them back")
    if skill.resources:
        notes.append("an event cannot hold its files, so they are left out")
    return event, notes


def _event(name: str, keys: Keys, record: dict[str, Any]) -> Event:
    tags: Tags = record.get("tags", [])
    if "llm" in record and keys.get("llm") == record["llm"]:  # The provider was added by the import.
        keys = keys | {"llm": first(tags, "llm")}
    content = str(record.get("content", keys.get("prompt", "")))
    before = tagging.keys_of(tags, content)
    if before.get("prompt") != keys.get("prompt"):
        old = tagging.old_content(content)
        content = compact(old | {"template": keys.get("prompt", "")}) if old else keys.get("prompt", "")
    then = tagging.tags_of(safe_name(first(tags, "d") or ""), before) if tags else {}
    for group, now in tagging.tags_of(name, keys).items():
        if now != then.get(group, []):
            tags = _replaced(tags, group, now)
    tags = _replaced(tags, OUR_TAG, _our_tag(keys, tags, content, record))
    event = {"kind": PUBLIC, **record.get("event", {}), "content": content, "tags": tags}
    if record.get("signed") != _signed_part(event):  # An edit makes the signature false.
        return {key: value for key, value in event.items() if key not in ("id", "sig")}
    return event


def _our_tag(keys: Keys, tags: Tags, content: str, record: dict[str, Any]) -> Tags:
    """Whatever the other tags fail to say. An event with this tag has nothing inferred, not even `reply`."""
    said = tagging.keys_of(tags, content)
    rest = {key: keys.get(key) for key in sorted({*keys, *said}) if keys.get(key) != said.get(key)}
    if (earlier := json_object(first(tags, OUR_TAG))) == rest:
        return [tag for tag in tags if tagging.group_of(tag) == OUR_TAG]
    inferred = {"reply": True} if record.get("last") else {}
    if rest == inferred and earlier is None and (record or "after" not in keys):
        return []
    return [[OUR_TAG, compact(rest)]]


def _replaced(tags: Tags, group: str, new: Tags) -> Tags:
    at = next((index for index, tag in enumerate(tags) if tagging.group_of(tag) == group), len(tags))
    return [*tags[:at], *new, *(tag for tag in tags[at:] if tagging.group_of(tag) != group)]
