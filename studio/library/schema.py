"""The keys of a skill, and what every table shares. Each description is also the editor's line of help."""

import posixpath
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def _as_tuple(value: Any) -> Any:
    if isinstance(value, str):
        return (value,)
    return tuple(value) if isinstance(value, list) else value


def _as_when(value: Any) -> Any:
    return {"expression": value} if isinstance(value, str) else value


def _as_chain(value: Any) -> Any:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    return value


Names = Annotated[tuple[str, ...], BeforeValidator(_as_tuple, json_schema_input_type=list[str] | str)]
ModelChain = Annotated[str, BeforeValidator(_as_chain, json_schema_input_type=list[str] | str)]
Complexity = Literal["base", "complex"]
ReasoningEffort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
RouteKind = Literal["match", "always", "fallback", "manual", "never"]
Tier = Literal[
    "hint", "triggers", "examples", "continuation", "model", "fallback", "always", "none", "edited"
]
HANDLER_PATTERN = r"^[\w.]+:[\w.]+$"
VARIABLE_PATTERN = r"^[A-Za-z_][A-Za-z0-9_]*$"


def under_skills(written: str) -> str:
    """A path from the workspace's root, for one that is written from skills/."""
    return "skills/" + posixpath.normpath(written.replace("\\", "/")).removeprefix("skills/")


def split_chain(llm: str) -> list[str]:
    """The models and aliases of a fallback chain, in order."""
    return [name for part in llm.split(",") if (name := part.strip())]


def model_file(name: str) -> str | None:
    """The path in `local/<path>.gguf`, or None for any other model."""
    is_file = name.startswith("local/") and name.lower().endswith(".gguf")
    return name.removeprefix("local/") if is_file else None


class Table(BaseModel):
    """A table that an author writes: immutable, strictly typed and closed to unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, defer_build=True)


class Conditions(Table):
    """Tests on the previous step. All that are set must hold."""

    previous_output_contains: str | None = Field(None, description="Text in the previous output, any case.")
    previous_output_matches: str | None = Field(None, description="A regex found in the previous output.")
    previous_output_json: dict[str, Any] | None = Field(
        None, description="Fields that the previous output, read as JSON, must equal."
    )
    tool_succeeded: str | None = Field(None, description="A tool that the previous step called with success.")


class When(Conditions):
    """A chain step's `when` table."""

    expression: str | None = Field(None, description='A CEL expression. `when = "..."` is short for this.')
    negated: Conditions | None = Field(None, alias="not", description="Conditions that must not all hold.")


class SkillSpec(Table):
    """The keys of a skill's TOML file."""

    description: str = Field("", description="What the skill is for. The router reads it.")
    examples: Names = Field((), description="Messages that should reach this skill.")
    triggers: Names = Field((), description="Whole-word phrases or /regex/ that select this skill.")
    unless: Names = Field((), description="Phrases or /regex/ that veto this skill.")
    priority: int = Field(0, description="Higher wins; then the more specific match; then the name.")
    route: RouteKind | None = Field(
        None,
        description="match (default), always, fallback, manual (by hint only) or never (default with `after`).",
    )
    audience: Names = Field((), description="Only agents with one of these audiences may use it.")
    sender: Names = Field((), description="Only messages from one of these senders may use it.")
    requires: Names = Field((), description="Context keys that must have a value.")
    until: str | None = Field(None, description="Stay open until this tool succeeds or this key has a value.")
    category: str | None = Field(None, description="The message category reported with the route.")
    prompt: str = Field("", description="The instructions. May use {{placeholders}}.")
    say: str | None = Field(None, description="A fixed reply, with {{placeholders}}, in place of a model's.")
    include: Names = Field((), description="Fragments or skills whose text it needs.")
    tools: Names = Field((), description="Tools it asks for. The agent must permit them too.")
    conflicts: Names = Field((), description="Skills it never composes with.")
    owns: Names = Field((), description="Decisions that it alone may instruct.")
    complexity: Complexity = Field("base", description="complex selects the agent's complex_llm.")
    llm: ModelChain | None = Field(None, description='A fallback chain for this step: "openai/x, cheap".')
    temperature: float | None = Field(None, ge=0, le=2, description="Overrides the agent's, for this step.")
    max_tokens: int | None = Field(None, gt=0, description="Overrides the agent's, for this step.")
    reasoning_effort: ReasoningEffort | None = Field(
        None, description="How long a reasoning model may think."
    )
    output: dict[str, Any] | None = Field(None, description="A JSON Schema that the answer must meet.")
    after: Names = Field((), description="Run when this skill has finished. A list is a join.")
    reply: bool = Field(False, description="Make this step's output the answer to the user.")
    when: Annotated[When | None, BeforeValidator(_as_when, json_schema_input_type=When | str)] = Field(
        None, description="Run only if this holds: a CEL expression, or a table of conditions."
    )
    foreign: dict[str, Any] = Field({}, description="Kept by `import` so that `export` loses nothing.")

    @property
    def routing(self) -> RouteKind:
        return self.route or ("never" if self.after else "match")

    def is_for(self, audience: str | None) -> bool:
        return not self.audience or audience in self.audience
