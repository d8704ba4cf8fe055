"""The baseline against which a whole workspace is measured: each agent as one prompt with every tool."""

from dataclasses import replace

from studio.library.config import Config
from studio.library.contents import Contents
from studio.library.diagnostics import Diagnostic
from studio.library.library import Library
from studio.library.reachable import reachable
from studio.library.schema import SkillSpec
from studio.library.skill import Skill
from studio.library.tool_table import Tool
from studio.library.validation.validator import Validator


class _Unchecked(Validator):
    """The library is built from skills that were valid, and has no files in which to show a problem."""

    def validate(self, library: Contents, *, released: bool = False) -> list[Diagnostic]:
        return []


def as_one_prompt(library: Library) -> Library:
    """Every skill that an agent could reach is always on, and nothing routes, chains, checks or confirms."""
    starts = [skill for skill in library.skills.values() if skill.spec.routing != "never"]
    obtainers = {key.obtain for key in library.config.context.values()}
    starts += [skill for skill in library.skills.values() if skill.name in obtainers]
    reached = set(reachable(starts, lambda skill: library.followers.get(skill.name, ())))
    entries = []
    for skill in library.skills.values():
        entries.append(_always_on(skill) if skill in reached else skill)
        entries += [_showing(key, skill) for key in skill.spec.requires if skill in reached]
    config = _without_rules(library.config)
    return replace(library, entries=tuple(entries), config=config, training_lines=(), validator=_Unchecked())


def _always_on(skill: Skill) -> Skill:
    """Its name and description become a heading, since the model must now tell when the text applies."""
    spec = skill.spec
    heading = f"## {skill.name}\n{spec.description}".strip().replace("{{", "{ {")
    text = f"Reply: {spec.say}" if spec.say else spec.prompt
    kept = SkillSpec(
        route="always",
        prompt=f"{heading}\n{text}",
        audience=spec.audience,
        include=spec.include,
        tools=spec.tools,
    )
    return replace(skill, spec=kept, fragment_owners=())


def _showing(key: str, skill: Skill) -> Skill:
    """A skill with no text, which puts a context value in the prompt whenever there is one."""
    spec = SkillSpec(route="always", audience=skill.spec.audience, requires=(key,))
    return Skill(f"{skill.name} with {key}", spec, skill.settings_file)


def _without_rules(config: Config) -> Config:
    plain = {"mode": "multi", "no_match": "chat", "router_llm": None, "load_skills": False}
    update = {
        "agents": {name: agent.model_copy(update=plain) for name, agent in config.agents.items()},
        "context": {name: key.model_copy(update={"obtain": None}) for name, key in config.context.items()},
        "tools": {name: _unguarded(tool) for name, tool in config.tools.items()},
        "guards": {},
    }
    return config.model_copy(update=update)


def _unguarded(tool: Tool) -> Tool:
    """A tool that asks staff every time still does, since a scenario's `approve` stands for them on both sides."""
    approval = "auto" if tool.approval == "confirm" else tool.approval
    return tool.model_copy(update={"approval": approval, "question": None, "ask_if": None, "rules": []})
