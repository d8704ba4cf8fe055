"""What a chain would do, as far as the files say: its steps, their models, and which of them replies."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from studio.events import ChainNode, Options
from studio.library.library import Library
from studio.library.skill import Skill
from studio.models.protocol import ModelRequest
from studio.planning.compose import PlanOptions, choose_llm
from studio.runtime.conditions import format_condition

if TYPE_CHECKING:
    from studio.workspace import Workspace


def planned_nodes(chain: Sequence[Skill]) -> list[ChainNode]:
    """The steps of a chain whose skills are in order."""
    return [
        ChainNode(
            step=skill.name,
            after=skill.spec.after,
            when=format_condition(skill.spec.when),
            reply=skill.spec.reply,
        )
        for skill in chain
    ]


def planned_llm(library: Library, name: str, options: Options) -> str:
    """The alias or fallback chain that this skill's step would ask. Empty if there is no such skill or agent."""
    agent_name = options.agent or next(iter(library.config.agents))
    skill, agent = library.named.get(name), library.config.agents.get(agent_name)
    if skill is None or agent is None:
        return ""
    return choose_llm(skill.spec, agent, skill.spec.complexity, PlanOptions(agent_name, llm=options.llm))[0]


class AnsweringModel(NamedTuple):
    """The model that would be tried first."""

    name: str
    needs_download: bool = False


def answering_model(workspace: "Workspace", library: Library, llm: str) -> AnsweringModel | None:
    """The first model of a fallback chain that would be tried, or None if all would be skipped. It calls none."""
    for target in workspace.live_models(library).targets(ModelRequest(llm, (), allow_download=False)):
        if not target.skip or target.skip_code == "not_downloaded":
            return AnsweringModel(target.name, needs_download=bool(target.skip))
    return None
