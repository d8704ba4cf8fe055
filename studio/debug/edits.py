"""What an edit must pass. None can name a tool, so a step's tools stay within the agent's authority."""

import json
from dataclasses import dataclass
from typing import Any

from studio.errors import InputError
from studio.library.config import Config
from studio.library.json_schemas import read_json, violation
from studio.library.library import Library
from studio.library.schema import split_chain
from studio.library.skill import complexity_of
from studio.planning.plan import Plan, PromptPart
from studio.routing.preconditions import clash, failed_precondition
from studio.routing.route import Query, Route, Verdict
from studio.text import unknown


@dataclass
class PlanEdits:
    """Kept apart from the plan, which is composed again when a previous output is edited."""

    prompt: str | None = None
    llm: str | None = None

    def applied(self, plan: Plan, config: Config) -> Plan:
        if self.prompt is not None:
            part = PromptPart(id="edited", kind="skill", text=self.prompt, asked_by=("the debugger",))
            plan = plan.model_copy(update={"fragments": (part,)})
        if self.llm is not None:
            models = tuple(config.expand(self.llm))
            plan = plan.model_copy(
                update={"llm": self.llm, "models": models, "llm_source": "edited while paused"}
            )
        return plan


def check_llm(llm: str, config: Config) -> None:
    for name in split_chain(llm):
        if "/" not in name and name not in config.aliases():
            raise InputError(unknown("model", name, config.aliases(), "write provider/model, or an alias"))


def structured(text: str, schema: dict[str, Any]) -> str:
    """The answer as bare JSON. Raises ValueError, with the reason, unless it meets the schema."""
    try:
        value = read_json(text)
    except ValueError as error:
        raise ValueError(f"it is not JSON ({error})") from None
    if problem := violation(value, schema):
        raise ValueError(problem)
    return json.dumps(value, ensure_ascii=False)


def edited_output(text: str, plan: Plan) -> str:
    """An output that no step could have given would only mislead."""
    try:
        return text if plan.output is None else structured(text, plan.output)
    except ValueError as error:
        raise InputError(f"that does not meet the step's output schema: {error}") from None


def edited_route(text: str, route: Route, query: Query, library: Library) -> Route:
    """The route to the skills named, primary first. Preconditions hold here as on every other path."""
    names = tuple(dict.fromkeys(split_chain(text)))
    for name in names:
        if name not in library.skills:
            raise InputError(unknown("valid skill", name, library.skills))
    skills = [library.skills[name] for name in names]
    for index, skill in enumerate(skills):
        clashes = filter(None, (clash(skill, other) for other in skills[:index]))
        if reason := failed_precondition(skill, query, library.config) or next(clashes, None):
            raise InputError(f"{skill.name} {reason}")
    chosen = [
        Verdict(skill=name, verdict="joined" if index else "primary", reason="chosen by an edit of the route")
        for index, name in enumerate(names)
    ]
    others = [
        candidate.model_copy(
            update={"verdict": "lost", "reason": f"{candidate.reason}, but the route was edited"}
        )
        if candidate.skill in route.skills
        else candidate
        for candidate in route.candidates
        if candidate.skill not in names
    ]
    return Route(
        skills=names,
        tier="edited",
        category=skills[0].spec.category if skills else None,
        complexity=complexity_of(skills),
        candidates=(*chosen, *others),
    )
