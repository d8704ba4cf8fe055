"""Every name must be declared, and declared once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from studio.library.config import BUILT_IN_TOOLS, Config
from studio.library.diagnostics import Diagnostic
from studio.library.folder import CONFIG
from studio.library.parsed_file import ParsedFile
from studio.library.schema import model_file, split_chain
from studio.library.skill import Skill, conditions_of
from studio.library.templates import TURN_VALUES, Placeholder, parse_template, placeholders
from studio.library.toml.spans import KeyPath
from studio.library.value_checks import check_schema

if TYPE_CHECKING:
    from studio.library.library import Library


def check_files(library: "Library") -> Iterator[Diagnostic]:
    for path, remedy in library.layout.near_misses.items():
        yield Diagnostic(path, 1, 1, "warning", "ignored-file", f"this file is not read; {remedy}")


def check_duplicates(library: "Library") -> Iterator[Diagnostic]:
    by_name = defaultdict(list)
    for skill in library.everything:
        by_name[skill.name].append(skill)
    for name, twins in by_name.items():
        if len(twins) > 1:
            message = f"'{name}' is the name of {' and '.join(twin.path for twin in twins[:5])}; rename one"
            yield from (twin.document.problem("duplicate-name", message) for twin in twins)


def check_names(library: "Library", skills: Iterable[Skill]) -> Iterator[Diagnostic]:
    names = _Names(library)
    for skill in skills:
        yield from names.in_skill(skill)


def check_config(library: "Library") -> Iterator[Diagnostic]:
    if (document := library.documents.get(CONFIG)) is None:
        return
    config, names = library.config, _Names(library)
    for alias, chain in config.models.items():
        yield from _in_chain(config, document, chain, ("models", alias))
    for name, agent in config.agents.items():
        yield from names.of_tools(document, agent.tools, ("agents", name, "tools"))
        for key in ("llm", "complex_llm", "router_llm"):
            yield from _in_chain(config, document, getattr(agent, key), ("agents", name, key))
    for table, owners in (("agents", config.agents), ("channels", config.channels)):
        for name, owner in owners.items():
            used = placeholders(parse_template(owner.prompt))
            yield from names.in_template(document, used, (table, name, "prompt"))
    yield from _in_declarations(config, document)


def _in_declarations(config: Config, document: ParsedFile) -> Iterator[Diagnostic]:
    for name, tool in config.tools.items():
        if tool.handler and tool.returns is not None:
            message = f"tool '{name}' has both a handler and a fixed answer; keep one"
            yield document.problem("bad-value", message, ("tools", name, "returns"), at_key=True)
        yield from check_schema(document, tool.parameters, ("tools", name, "parameters"))
    for name, provided in config.context.items():
        if provided.handler and provided.value is not None:
            message = f"context '{name}' has both a handler and a value; keep one, or rename value to sample"
            yield document.problem("bad-value", message, ("context", name, "value"), at_key=True)
    sources = dict.fromkeys(BUILT_IN_TOOLS, "the built-in tools")
    sources |= {name: f"[tools.{name}]" for name, tool in config.tools.items() if tool.handler}
    for name, server in config.mcp.items():
        if bool(server.command) == bool(server.url):
            yield document.problem("bad-value", f"server '{name}' needs either command or url", ("mcp", name))
        for idle in ("env",) if server.url else ("token_env", "headers_env"):
            if getattr(server, idle):
                message = f"{idle} does nothing here; a command takes env, and a url token_env or headers_env"
                yield document.problem("bad-value", message, ("mcp", name, idle), at_key=True)
        for index, served in enumerate(server.tools):
            if (first := sources.setdefault(served, f"[mcp.{name}]")) != f"[mcp.{name}]":
                message = f"tool '{served}' comes from both {first} and [mcp.{name}]; keep one"
                yield document.problem("duplicate-name", message, ("mcp", name, "tools", index), served)


def _in_chain(config: Config, document: ParsedFile, chain: str | None, key: KeyPath) -> Iterator[Diagnostic]:
    if chain is None:
        return
    if not split_chain(chain):
        yield document.problem("bad-value", "name at least one model or alias, or remove the key", key)
    for name in split_chain(chain):
        if "://" in name:
            message = "a model is not an address; declare the address under [providers] in studio.toml"
            yield document.problem("bad-value", message, key, name)
        elif key == ("llm",) and model_file(name):  # A skill's own key.
            message = "only studio.toml may name a file; give it an alias under [models] there"
            yield document.problem("bad-value", message, key, name)
        elif "/" not in name and name not in config.aliases():
            remedy = "write provider/model, or declare it under [models] in studio.toml"
            yield document.unknown("alias", name, config.aliases(), key, remedy)


class _Names:
    def __init__(self, library: "Library") -> None:
        self.library = library
        self.config = None if library.config_errors else library.config
        self.skills = dict.fromkeys(skill.name for skill in library.entries)
        self.tools = dict.fromkeys(library.config.tool_names())
        self.context = dict.fromkeys(library.config.context_keys())

    def in_skill(self, skill: Skill) -> Iterator[Diagnostic]:
        spec, document = skill.spec, skill.keys
        for key, listed in (("after", spec.after), ("conflicts", spec.conflicts)):
            for index, name in enumerate(listed):
                if name not in self.skills:
                    yield document.unknown(
                        "skill", name, self.skills, (key, index), f"create skills/{name}.toml"
                    )
        for index, name in enumerate(spec.include):
            if name not in self.library.named:
                remedy = f"create skills/fragments/{name}.md"
                yield document.unknown(
                    "fragment or skill", name, self.library.named, ("include", index), remedy
                )
        yield from self.in_template(skill.document, skill.placeholders, ("prompt",))
        yield from self.of_tools(document, spec.tools, ("tools",))
        for path, conditions in conditions_of(spec):
            if conditions.tool_succeeded:
                yield from self.of_tools(document, [conditions.tool_succeeded], (*path, "tool_succeeded"))
        for index, name in enumerate(spec.requires):
            yield from self.of_context(document, name, ("requires", index))
        if self.config:
            yield from _in_chain(self.config, document, spec.llm, ("llm",))

    def of_tools(self, document: ParsedFile, names: Iterable[str], key: KeyPath) -> Iterator[Diagnostic]:
        for index, name in enumerate(names):
            if self.config and name not in self.tools:
                remedy = f"declare [tools.{name}] in studio.toml"
                yield document.unknown("tool", name, self.tools, (*key, index), remedy)

    def of_context(self, document: ParsedFile, name: str, key: KeyPath) -> Iterator[Diagnostic]:
        if self.config and name not in self.context:
            remedy = f"nothing provides it, so declare [context.{name}] in studio.toml"
            yield document.unknown("context key", name, self.context, key, remedy)

    def in_template(
        self, document: ParsedFile, used: list[Placeholder], key: KeyPath
    ) -> Iterator[Diagnostic]:
        for fromkey in dict.fromkeys(used):
            if fromkey.context_key is not None:
                yield from self.of_context(document, fromkey.context_key, key)
            elif fromkey.step is not None and fromkey.step not in self.skills:
                yield document.unknown("skill", fromkey.step, self.skills, key)
            elif fromkey.is_reference and fromkey.name not in self.library.named:
                remedy = r"name a fragment or a skill, or write \{{ for literal braces"
                yield document.unknown(
                    "placeholder", fromkey.name, [*TURN_VALUES, *self.library.named], key, remedy
                )
