"""The keys of studio.toml, the only file that may name code, a command, an address or a key."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field, field_validator

from studio.errors import InputError
from studio.library.guard_table import Guard
from studio.library.schema import (
    HANDLER_PATTERN,
    VARIABLE_PATTERN,
    ModelChain,
    Names,
    ReasoningEffort,
    Table,
    split_chain,
    under_skills,
)
from studio.library.server_tables import McpServer, Nostr, OpenApi, ToolServer
from studio.library.tool_table import Tool
from studio.text import unknown

Mode = Literal["multi", "single", "discover"]

BUILT_IN_MODELS = {
    "cheap": "the providers whose keys are set, else local",
    "best": "the strongest models whose keys are set, else local",
    "local": "the embedded model",
    "dry-run": "calls no model",
}
RUN_SCRIPT = "run_skill_script"
BUILT_IN_TOOLS = ("memory_save", "memory_recall", "nostr_query", "nostr_dm_send", "model_set", RUN_SCRIPT)


class Price(Table):
    """What a model costs, in dollars for a million tokens."""

    input: float = Field(ge=0, description="Dollars for a million input tokens.")
    output: float = Field(ge=0, description="Dollars for a million output tokens.")
    cached_input: float | None = Field(None, ge=0, description="The same for cached input. Default: input.")
    cache_write: float | None = Field(
        None, ge=0, description="The same for input that is written to the cache. Default: input."
    )


class Provider(Table):
    """A [providers.NAME] table: an endpoint and its credential."""

    type: str | None = Field(None, description="A litellm provider. Default: this table's name.")
    api_base: str | None = Field(None, description="The endpoint's address.")
    api_key_env: str | None = Field(
        None, pattern=VARIABLE_PATTERN, description="The variable that holds its key."
    )
    context: int | None = Field(None, gt=0, description="Its models' context in tokens, to trim history to.")
    prices: dict[str, Price] = Field(
        {}, description='Prices by model, or "*" for all. Default: the list price.'
    )


class Agent(Table):
    """An [agents.NAME] table: a persona, its tools and its models."""

    audience: str | None = Field(None, description="Who it talks to. Skills name this as a precondition.")
    prompt: str = Field("", description="Its persona, sent first in every prompt.")
    tools: Names = Field((), description="Its whole authority. Omitted means none.")
    suggestions: Names = Field((), description="Messages that the studio offers in an empty chat.")
    owns: Names = Field((), description="Decisions that the persona alone may instruct.")
    llm: ModelChain = Field("cheap", description="The fallback chain for ordinary turns.")
    complex_llm: ModelChain | None = Field(None, description="The fallback chain for complex turns.")
    router_llm: ModelChain | None = Field(None, description="Decides ambiguous routes. Omitted: never.")
    skill_models: Names | None = Field(
        None, description="The aliases and models that its skills may name; * matches anything. Default: all."
    )
    mode: Mode = Field(
        "multi",
        description="multi composes compatible skills; single has one at a time; discover has no router.",
    )
    max_skills: int = Field(3, gt=0, description="The most skills that compose in multi mode.")
    keep_skills: int = Field(4, ge=0, description="How many of the skills last needed stay for later turns.")
    load_skills: bool = Field(True, description="Whether the model may load a skill that the router missed.")
    no_match: Literal["chat", "fail"] = Field(
        "chat", description="With no skill: chat without tools, or fail."
    )
    temperature: float | None = Field(None, ge=0, le=2, description="The default for its steps.")
    max_tokens: int | None = Field(None, gt=0, description="The default for its steps.")
    reasoning_effort: ReasoningEffort | None = Field(None, description="The default for its steps.")


class Channel(Table):
    """A [channels.NAME] table: where answers are shown."""

    prompt: str = Field("", description="How to present answers on this channel.")
    owns: Names = Field((), description="Decisions that the channel alone may instruct.")


class ContextKey(Table):
    """A [context.KEY] table: how a value is found."""

    description: str = Field("", description="What the value is. The model reads it.")
    handler: str | None = Field(
        None, pattern=HANDLER_PATTERN, description='The function that finds it: "tools:name".'
    )
    value: Any = Field(None, description="A fixed value.")
    sample: Any = Field(None, description="Stands in for the handler where no code may run.")
    documents: str | None = Field(
        None, description="A folder under skills/. The value is its passages nearest the message."
    )
    passages: int = Field(4, gt=0, le=100, description="How many passages `documents` gives.")
    obtain: str | None = Field(None, description="The skill that can get this value while a request waits.")

    @property
    def documents_folder(self) -> str | None:
        """The start of its documents' paths, from the workspace's root."""
        if self.documents is None:
            return None
        return under_skills(self.documents) + "/"


class Sender(Table):
    """A [senders.NAME] table: a person to chat as."""

    context: dict[str, Any] = Field({}, description="Context values of this sender's own.")


class Limits(Table):
    """The [limits] table: bounds on a turn."""

    chain_depth: int = Field(5, ge=0, description="Nothing deeper in a chain runs.")
    tool_rounds: int = Field(50, ge=0, description="Rounds of tool calls in one step.")
    turn_steps: int = Field(50, gt=0, description="Steps in one turn.")
    turn_cost: float | None = Field(
        None, ge=0, description="Dollars after which a turn calls no more models."
    )
    concurrency: int = Field(8, gt=0, description="Model calls in flight in one turn.")
    retries: int = Field(2, ge=0, description="Retries of a chain's last model when it is busy or down.")
    router_timeout: float = Field(2.0, gt=0, description="Seconds that router_llm may take.")
    model_timeout: float = Field(120.0, gt=0, description="Seconds that one model attempt may take.")
    tool_timeout: float = Field(30.0, gt=0, description="Seconds that a tool or context handler may take.")
    approval_timeout: float = Field(
        7 * 24 * 3600.0, gt=0, description="Seconds after which a call that waits for a person lapses."
    )
    message_chars: int = Field(200_000, gt=0, description="The longest message accepted.")
    tool_result_chars: int = Field(100_000, gt=0, description="A longer tool result is cut.")


class Routing(Table):
    """The [routing] table: the encoder and how readily it abstains."""

    encoder: str = Field(
        "auto",
        min_length=1,
        description='The sentence encoder: "auto" (by the skills\' language), "english", "multilingual", '
        '"accurate", "none", a Hugging Face repository, or a folder ("./encoder").',
    )
    encoder_file: str | None = Field(None, description="The .onnx or .safetensors file inside it.")
    min_confidence: float = Field(
        0.5,
        ge=0,
        le=1,
        description="Higher gives fewer wrong routes by examples, and more messages with no skill.",
    )


class Files(Table):
    """The [files] table."""

    allow_links: Names = Field(
        (), description="Places outside the workspace that links in skills/ may lead to."
    )
    repository: bool = Field(
        False, description="Gather SKILL.md folders from the whole tree, as when there is no studio.toml."
    )


class Config(Table):
    """The whole of studio.toml."""

    models: dict[str, ModelChain] = Field({}, description="Aliases, each a fallback chain.")
    providers: dict[str, Provider] = Field({}, description="Named endpoints and credentials.")
    agents: dict[str, Agent] = Field({}, validate_default=True, description="The first is the default.")
    channels: dict[str, Channel] = Field({}, description="Where an answer is shown.")
    context: dict[str, ContextKey] = Field({}, description="The providers of prerequisites.")
    senders: dict[str, Sender] = Field({}, description="People to chat as.")
    tools: dict[str, Tool] = Field({}, description="Python and fixed tools.")
    guards: dict[str, Guard] = Field({}, description="Checks of each message or reply.")
    mcp: dict[str, McpServer] = Field({}, description="MCP servers.")
    openapi: dict[str, OpenApi] = Field({}, description="HTTP APIs, each described by an OpenAPI file.")
    nostr: Nostr = Field(default_factory=Nostr, description="Relays and identity of the Nostr tools.")
    routing: Routing = Field(default_factory=Routing, description="The model that learns from examples.")
    files: Files = Field(default_factory=Files, description="What may be read beyond the workspace.")
    limits: Limits = Field(default_factory=Limits, description="Bounds on a turn.")

    @field_validator("agents")
    @classmethod
    def _at_least_one(cls, agents: dict[str, Agent]) -> dict[str, Agent]:
        return agents or {"assistant": Agent()}

    def agent_name(self, name: str | None) -> str:
        """The named agent's name, checked, or the default agent's."""
        if name is not None and name not in self.agents:
            raise InputError(unknown("agent", name, self.agents))
        return name or next(iter(self.agents))

    def agent(self, name: str | None = None) -> Agent:
        """The named agent, or the default one."""
        return self.agents[self.agent_name(name)]

    def tool_servers(self) -> list[ToolServer]:
        return [*self.mcp.values(), *self.openapi.values()]

    def handlers(self) -> dict[tuple[str, str], str]:
        """Each function that is named, by the table and the key that name it."""
        return {
            (table, name): item.handler
            for table in ("tools", "context", "guards")
            for name, item in getattr(self, table).items()
            if item.handler
        }

    def guards_of(self, agent: str, on: str) -> dict[str, Guard]:
        own = (
            (name, guard) for name, guard in self.guards.items() if not guard.agents or agent in guard.agents
        )
        return {name: guard for name, guard in own if guard.on == on}

    def tool_names(self) -> list[str]:
        served = (tool for server in self.tool_servers() for tool in server.tools)
        return list(dict.fromkeys([*self.tools, *served, *BUILT_IN_TOOLS]))

    def context_keys(self) -> list[str]:
        """Those that are declared, and those that only a sender supplies."""
        supplied = (key for sender in self.senders.values() for key in sender.context)
        return list(dict.fromkeys([*self.context, *supplied]))

    def prompts(self) -> list[str]:
        """The personas, and the channels' instructions."""
        return [owner.prompt for table in (self.agents, self.channels) for owner in table.values()]

    def server_of(self, tool: str) -> str | None:
        return next((name for name, server in self.mcp.items() if tool in server.tools), None)

    def api_of(self, tool: str) -> str | None:
        return next((name for name, api in self.openapi.items() if tool in api.tools), None)

    def key_variables(self) -> Iterator[str | None]:
        """The variables whose values must never be shown or stored."""
        yield from (provider.api_key_env for provider in self.providers.values())
        yield from (server.token_env for server in self.tool_servers())
        yield from (server.oauth.client_secret_env for server in self.mcp.values() if server.oauth)
        yield self.nostr.key_env

    def passed_variables(self) -> Iterator[str]:
        """The variables that MCP servers and APIs are given. They may hold keys or plain settings."""
        for server in self.tool_servers():
            yield from server.variables

    def aliases(self) -> list[str]:
        return list(dict.fromkeys([*self.models, *BUILT_IN_MODELS]))

    def named_models(self) -> set[str]:
        """Every model that an alias or an agent names."""
        agents = (llm for a in self.agents.values() for llm in (a.llm, a.complex_llm, a.router_llm))
        guards = (guard.llm for guard in self.guards.values())
        return {
            name for chain in (*self.models.values(), *agents, *guards) for name in split_chain(chain or "")
        }

    def expand(self, llm: str) -> list[str]:
        """A chain with declared aliases replaced by their members. Built-in aliases stay as they are."""
        return [name for name in self.names_in(llm) if name not in self.models]

    def names_in(self, llm: str) -> list[str]:
        """Every model and alias that a chain leads to, in order."""
        seen: dict[str, None] = {}
        waiting = split_chain(llm)[::-1]
        while waiting:
            if (name := waiting.pop()) not in seen:
                seen[name] = None
                waiting += split_chain(self.models.get(name, ""))[::-1]
        return list(seen)
