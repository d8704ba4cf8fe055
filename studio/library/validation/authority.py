"""A skill's instructions must fit within what the agents of its audience may do."""

import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache

from studio.library.config import Agent
from studio.library.contents import Contents
from studio.library.diagnostics import Diagnostic, Severity
from studio.library.schema import split_chain
from studio.library.skill import Skill
from studio.library.validation.graphs import at_reference

_FORBIDS = re.compile(r"\b(never|not|cannot|don['’]t|can['’]t|avoid|without)\b[^.,;:!?\n]*$", re.IGNORECASE)
_CALLS = re.compile(r"(`|\b(use|using|call|calling|invoke|tool) +(the +)?['\"]?)$", re.IGNORECASE)
_IS_TOOL = re.compile(r"\(|['\"]? +(tool|function)\b", re.IGNORECASE)


@lru_cache(maxsize=8192)
def tools_named(text: str, tools: tuple[str, ...]) -> tuple[str, ...]:
    """The tools that a prompt tells the model to use. A name that is an ordinary word needs a cue."""
    return tuple(tool for tool in tools if tool in text and _instruction(text, tool) is not None)


def _instruction(text: str, tool: str) -> int | None:
    """Which mention of the tool, counted from 0, is the first that tells the model to use it."""
    for nth, found in enumerate(re.finditer(rf"(?<![\w-]){re.escape(tool)}(?![\w-])", text)):
        before = text[max(0, found.start() - 60) : found.start()]
        has_cue = _CALLS.search(before) or _IS_TOOL.match(text, found.end())
        if (has_cue or not (tool.isalpha() and tool.islower())) and not _FORBIDS.search(before):
            return nth
    return None


def agents_for(library: Contents, skill: Skill) -> dict[str, Agent]:
    return {name: agent for name, agent in library.config.agents.items() if skill.spec.is_for(agent.audience)}


def check_authority(library: Contents, skills: list[Skill]) -> Iterator[Diagnostic]:
    tools = tuple(library.config.tool_names())
    for skill in skills:
        agents = agents_for(library, skill)
        if not agents:
            known = sorted({agent.audience for agent in library.config.agents.values() if agent.audience})
            remedy, name = "no agent in studio.toml has it, so this skill never runs", skill.spec.audience[0]
            problem = skill.settings_file.unknown("audience", name, known, ("audience",), remedy)
            yield replace(problem, severity="warning")
            continue
        yield from _requests(skill, agents, tools)
        yield from _models(skill, agents)
        yield from _instructions(skill, skill, "", agents, tools)
        for name in dict.fromkeys(skill.references):
            for included in library.needed_by(library.named[name]) if name in library.named else ():
                yield from _audience(skill, included, name, agents)
                yield from _instructions(skill, included, name, agents, tools)


def _requests(skill: Skill, agents: dict[str, Agent], tools: tuple[str, ...]) -> Iterator[Diagnostic]:
    for index, tool in enumerate(skill.spec.tools):
        if tool in tools and (without := [name for name, agent in agents.items() if tool not in agent.tools]):
            message = (
                f"'{tool}' is not permitted to {', '.join(without)} and will not be offered; "
                f"add it to [agents.{without[0]}] tools, or remove it here"
            )
            yield skill.settings_file.warning("tool-not-permitted", message, ("tools", index), tool)


def _models(skill: Skill, agents: dict[str, Agent]) -> Iterator[Diagnostic]:
    for model in split_chain(skill.spec.llm or ""):
        for name, agent in agents.items():
            allowed = agent.skill_models
            if allowed is not None and not any(fnmatchcase(model, pattern) for pattern in allowed):
                message = (
                    f"'{model}' is not permitted to the skills of {name}; "
                    f"add it to [agents.{name}] skill_models, or name another model"
                )
                yield skill.settings_file.problem("model-not-permitted", message, ("llm",), model)
                break


def _audience(skill: Skill, included: Skill, via: str, agents: dict[str, Agent]) -> Iterator[Diagnostic]:
    allowed = included.spec.audience
    if allowed and (outside := [name for name, agent in agents.items() if agent.audience not in allowed]):
        message = (
            f"'{included.name}' is for {', '.join(allowed)}, but this skill would show it to {', '.join(outside)}; "
            "narrow this skill's audience, or move the shared text to a fragment"
        )
        yield at_reference(skill, via, "outside-authority", message)


def _instructions(
    skill: Skill, source: Skill, via: str, agents: dict[str, Agent], tools: tuple[str, ...]
) -> Iterator[Diagnostic]:
    where = f"'{source.name}'" if via else "the prompt"
    for tool in tools_named(source.spec.prompt, tools):
        severity: Severity
        if not any(tool in agent.tools for agent in agents.values()):
            # A SKILL.md was written for other hosts, whose tools may share a name with ours.
            severity, code = "warning" if source.is_markdown else "error", "outside-authority"
            message = (
                f"{where} tells the model to use '{tool}', which is not permitted to {', '.join(agents)}; "
                "reword it, or permit the tool in studio.toml"
            )
        elif tool not in skill.spec.tools:
            severity, code = "warning", "tool-not-requested"
            message = f"{where} names '{tool}', but the skill does not request it; add it to `tools`"
        else:
            continue
        if via:
            yield replace(at_reference(skill, via, code, message), severity=severity, subject=tool)
        else:
            nth = _instruction(skill.spec.prompt, tool) or 0
            yield skill.document.problem(code, message, ("prompt",), tool, severity=severity, nth=nth)
