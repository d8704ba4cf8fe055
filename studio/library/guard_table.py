"""The [guards.NAME] table of studio.toml."""

from typing import Literal, Self

from pydantic import Field, model_validator

from studio.library.schema import HANDLER_PATTERN, ModelChain, Names, Table


class Guard(Table):
    """A [guards.NAME] table: a check of each message or each reply."""

    on: Literal["message", "reply"] = Field(description="What it checks: message or reply.")
    say: str = Field(min_length=1, description="The reply if it hits.")
    pattern: str | None = Field(None, description="A phrase or /regex/. It hits if the text has it.")
    handler: str | None = Field(
        None,
        pattern=HANDLER_PATTERN,
        description='A function of the text, "tools:name". It hits if that returns true.',
    )
    rubric: str | None = Field(
        None, description="What a good text is like. It hits if `llm` finds that unmet."
    )
    llm: ModelChain | None = Field(None, description="The model that reads the rubric. Default: the agent's.")
    grounded: bool = Field(False, description="It hits if the reply has a fact that its model was not sent.")
    agents: Names = Field((), description="The agents that it applies to. Default: all.")

    @model_validator(mode="after")
    def _one_test(self) -> Self:
        if sum(map(bool, (self.pattern, self.handler, self.rubric, self.grounded))) != 1:
            raise ValueError("needs exactly one of pattern, handler, rubric and grounded")
        if self.grounded and self.on != "reply":
            raise ValueError('can be grounded only with on = "reply"')
        return self
