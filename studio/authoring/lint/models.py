"""Model settings that will not take effect, and prompts that a model cannot hold."""

from collections.abc import Iterator
from functools import cache

from studio.authoring.lint.competitors import CompetitorIndex
from studio.library.config import Agent, Config
from studio.library.diagnostics import Diagnostic
from studio.library.folder import CONFIG
from studio.library.skill import Skill
from studio.models.model_info import ModelInfo, model_info
from studio.models.providers import TIERS
from studio.text import estimate_tokens

_SETTINGS = ("llm", "temperature", "max_tokens", "reasoning_effort", "output")
_FITS_ANY_TIER = 100_000


def check_overrides(competitors: CompetitorIndex) -> Iterator[Diagnostic]:
    standing = competitors.with_route("always")
    for place, skill in enumerate(standing):
        settings = [key for key in _SETTINGS if getattr(skill.spec, key) is not None]
        for leader in (*competitors.matching, *standing[:place]) if settings else ():
            lost = [key for key in settings if getattr(leader.spec, key) != getattr(skill.spec, key)]
            if lost and competitors.compose(skill, leader):
                message = (
                    f"an `always` skill's {', '.join(lost)} will not apply when another skill leads, as "
                    f"{leader.name} can; move the settings to the agent, or give this skill an audience of its own"
                )
                yield skill.settings_file.warning("overridden-settings", message, (lost[0],))
                break


def check_models(competitors: CompetitorIndex) -> Iterator[Diagnostic]:
    library, config = competitors.library, competitors.library.config
    models = cache(lambda llm, tiers=False: _models(config, llm, tiers))
    for name, agent in config.agents.items():
        for llm in filter(None, (agent.llm, agent.complex_llm)):
            for key, message in _rejected(models(llm), agent.temperature, agent.max_tokens):
                document = library.parsed_files[CONFIG]
                yield document.warning("rejected-parameter", message, ("agents", name, key))
    for skill, agents in competitors.agents.items():
        spec, found = skill.spec, {}
        own = sum(estimate_tokens(item.spec.prompt) for item in library.needed_by(skill))
        for agent in agents.values():
            llm, tokens = _llm(skill, agent), own + estimate_tokens(agent.prompt)
            inherited = agent if spec.llm else spec  # With the agent's own model, the agent is warned.
            temperature = inherited.temperature if spec.temperature is None else spec.temperature
            for key, message in _rejected(models(llm), temperature, spec.max_tokens or inherited.max_tokens):
                at = key if getattr(spec, key) is not None else "llm"
                found[key] = skill.settings_file.warning("rejected-parameter", message, (at,))
            if too_large := _too_large(models(llm, tokens > _FITS_ANY_TIER), tokens):
                found["prompt"] = skill.document.warning("prompt-too-large", too_large, ("prompt",))
        yield from found.values()


def _llm(skill: Skill, agent: Agent) -> str:
    return skill.spec.llm or (agent.complex_llm if skill.spec.complexity == "complex" else None) or agent.llm


def _models(config: Config, llm: str, tiers: bool) -> dict[str, ModelInfo]:
    """`cheap` and `best` depend on the keys of whoever runs the skill, so only their size is ever judged."""
    names = [model for name in config.expand(llm) for model in (TIERS.get(name, [name]) if tiers else [name])]
    return {name: model_info(name, config) for name in names if "/" in name or name == "local"}


def _rejected(
    models: dict[str, ModelInfo], temperature: float | None, max_tokens: int | None
) -> Iterator[tuple[str, str]]:
    for name, info in models.items():
        if temperature not in (None, 1) and "temperature" in info.rejects:
            remedy = "remove it or change model"
            yield "temperature", f"{name} rejects temperature {temperature:g}, so it is dropped; {remedy}"
        elif (temperature or 0) > 1 and name.startswith("anthropic/"):
            yield "temperature", f"{name} rejects a temperature above 1; lower it"
        if max_tokens and info.max_output and max_tokens > info.max_output:
            yield "max_tokens", f"{name} writes at most {info.max_output:,} tokens; lower max_tokens"


def _too_large(models: dict[str, ModelInfo], tokens: int) -> str | None:
    for name, info in models.items():
        if info.context and tokens > info.context:
            return (
                f"the prompt has about {tokens:,} tokens, and {name} holds {info.context:,}; "
                "shorten it, or choose a larger model"
            )
    return None
