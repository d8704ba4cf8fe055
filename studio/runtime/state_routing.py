"""How a conversation's state changes a route: open tasks join it, and `obtain` stands in for a barred skill."""

from dataclasses import replace

from studio.conversation_state import ConversationState, WaitingRequest
from studio.library.library import Library
from studio.library.skill import Skill, complexity_of
from studio.routing.preconditions import clash, failed_precondition
from studio.routing.route import Outcome, Query, Route, Verdict
from studio.runtime.invoked import refusal_notes
from studio.trace import TurnTrace

_UNMATCHED = ("none", "fallback", "always")


class StateRouting:
    """Give `query` to the router, and its route to `settle`. With no state and no `obtain`, neither changes."""

    def __init__(
        self, library: Library, query: Query, state: ConversationState, before: TurnTrace | None = None
    ) -> None:
        self.library, self.state, self._given = library, state, query
        self._is_single = (query.mode or library.config.agents[query.agent].mode) == "single"
        self._obtainable = {
            key: found
            for key in library.config.context
            if key not in query.context and (found := self._obtainer(key))
        }
        self._verdicts: dict[str, tuple[Outcome, str]] = {}
        self.asked: tuple[str, ...] = ()
        """The skills that the message itself asked for. A continuation neither opens a task nor is progress."""
        self.query = replace(query, context=frozenset({*query.context, *self._obtainable}))
        if under_way := self._under_way():
            # A side question may be followed up once. After that, a short reply belongs to the task.
            last = before.route if before else None
            was_asked = last and last.tier != "continuation" and not self._is_single
            previous = [*under_way, *(query.previous or () if was_asked else ())]
            self.query = replace(self.query, previous=tuple(dict.fromkeys(previous)))

    def settle(self, route: Route, turn: int = 0) -> Route:
        """The route that runs. `state` then holds the waiting request, and lacks whatever the user dropped."""
        if refused := refusal_notes(self.library, self.query.message):
            route = route.model_copy(update={"notes": (*refused, *route.notes)})
        self.asked = () if route.tier == "continuation" else route.skills
        if not (self._obtainable or self.state.tasks or self.state.waiting):
            return route
        skills = self.library.skills
        always = [name for name in route.skills if skills[name].spec.routing == "always"]
        matched = [] if route.tier in _UNMATCHED else [name for name in route.skills if name not in always]
        notes = []
        if getattr(route, "abandons", False) and (dropped := self._drop_latest()):
            matched, notes = [], [f"the message drops {dropped}"]
        chosen = self._with_obtainer(matched, turn)
        self.asked = tuple(chosen) if self.asked else ()
        if not chosen and not notes:
            chosen = self._under_way()[:1]
            self._verdicts |= dict.fromkeys(chosen, ("primary", "is under way, and nothing else matched"))
        if not self._is_single:
            chosen += self._joining(chosen)
        tier = "continuation" if chosen and not matched else route.tier
        if not chosen and route.tier == "fallback":
            chosen = [name for name in route.skills if name not in always and self._can_run(name)]
        names = (*chosen, *(name for name in always if self._can_run(name) and name not in chosen))
        leading = [skills[name] for name in chosen]
        fields: dict[str, object] = {
            "skills": names,
            "tier": tier if chosen else "always" if names else "none",
            "candidates": self._candidates(route, names),
            "notes": (*route.notes, *notes),
        }
        if names != route.skills:
            fields["category"] = leading[0].spec.category if leading else None
            fields["complexity"] = complexity_of(leading)
        return route.model_copy(update=fields)

    def _can_run(self, name: str) -> bool:
        skill = self.library.skills.get(name)
        return bool(skill and not failed_precondition(skill, self._given, self.library.config))

    def _missing(self, skill: Skill) -> list[str]:
        return [key for key in skill.spec.requires if key not in self._given.context]

    def _obtainer(self, key: str, seen: tuple[str, ...] = ()) -> str | None:
        """The skill to run now for the key's sake: its `obtain`, or the one that gets what that skill requires."""
        declared = self.library.config.context.get(key)
        if key in seen or not declared or not (skill := self.library.skills.get(declared.obtain or "")):
            return None
        if failed_precondition(skill, replace(self._given, context=skill.spec.requires), self.library.config):
            return None
        first = [self._obtainer(other, (*seen, key)) for other in self._missing(skill)] or [skill.name]
        return first[0] if all(first) else None

    def _under_way(self) -> list[str]:
        """The skills that a message which matches nothing belongs to, the likeliest first."""
        waiting = self.state.waiting
        skills = (
            [self.library.skills[name] for name in waiting.skills if name in self.library.skills]
            if waiting
            else []
        )
        needed = [
            self._obtainable[key]
            for skill in skills
            for key in self._missing(skill)
            if key in self._obtainable
        ]
        return [*needed[:1], *(task.skill for task in self.state.tasks if self._can_run(task.skill))]

    def _drop_latest(self) -> str | None:
        state = self.state
        if waiting := state.waiting:
            tasks = tuple(task for task in state.tasks if task.skill != waiting.obtain)
            self.state = state.changed(waiting=None, tasks=tasks)
            return f"the request for {' + '.join(waiting.skills)}"
        self.state = state.changed(tasks=state.tasks[1:])
        return state.tasks[0].skill if state.tasks else None

    def _with_obtainer(self, matched: list[str], turn: int) -> list[str]:
        """The matched skills, with the barred ones replaced by the skill that gets what they lack."""
        skills, waiting = self.library.skills, self.state.waiting
        barred = tuple(name for name in matched if self._missing(skills[name]))
        if not barred:
            if waiting and not set(waiting.skills).isdisjoint(matched):  # Asked again, now that it can run.
                self.state = self.state.changed(waiting=None)
            return matched
        key = self._missing(skills[barred[0]])[0]
        obtainer = self._obtainable[key]
        # Giving an order number may match the waiting skill again, and must not replace the question.
        message = waiting.message if waiting and set(barred) <= set(waiting.skills) else self._given.message
        request = WaitingRequest(
            skills=waiting.skills if waiting and message == waiting.message else barred,
            message=message,
            key=key,
            obtain=obtainer,
            progress=turn,
        )
        self.state = self.state.changed(waiting=request)
        self._verdicts |= dict.fromkeys(
            barred, ("ineligible", f"requires context {key}, so it waits for {obtainer}")
        )
        self._verdicts[obtainer] = "primary", f"gets {key}, which {barred[0]} requires"
        others = (name for name in matched if name not in (*barred, obtainer))
        return [obtainer, *(name for name in others if not clash(skills[name], skills[obtainer]))]

    def _joining(self, chosen: list[str]) -> list[str]:
        skills, joined = self.library.skills, list[str]()
        for task in self.state.tasks:
            if task.skill not in chosen and self._can_run(task.skill):
                clashes = (clash(skills[task.skill], skills[name]) for name in (*chosen, *joined))
                if reason := next(filter(None, clashes), None):
                    self._verdicts[task.skill] = "lost", f"is open, but {reason}"
                else:
                    self._verdicts[task.skill] = "joined", f"is open until {task.until}"
                    joined.append(task.skill)
        return joined

    def _candidates(self, route: Route, names: tuple[str, ...]) -> tuple[Verdict, ...]:
        """The router's verdicts, corrected: it was told that the obtainable keys have values."""
        verdicts = {name: Verdict(skill=name, verdict="joined", reason="") for name in names}
        verdicts |= {verdict.skill: verdict for verdict in route.candidates}
        for name, verdict in verdicts.items():
            outcome, reason = self._verdicts.get(name, (verdict.verdict, verdict.reason))
            skill = self.library.skills.get(name)
            if name in names:
                outcome = "primary" if name == names[0] else "joined"
            elif (
                name not in self._verdicts
                and skill
                and (failed := failed_precondition(skill, self._given, self.library.config))
            ):
                outcome, reason = "ineligible", failed
            elif outcome in ("primary", "joined"):
                outcome, reason = "lost", f"{reason}, but the conversation's state decides"
            if (outcome, reason) != (verdict.verdict, verdict.reason):
                verdicts[name] = verdict.model_copy(update={"verdict": outcome, "reason": reason})
        return tuple(verdicts.values())
