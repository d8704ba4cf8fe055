"""How a conversation's state changes a route: open tasks join it, and `obtain` stands in for a barred skill."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

from studio.conversation_state import ConversationState, WaitingRequest
from studio.library.library import Library
from studio.library.skill import Skill, complexity_of
from studio.routing.preconditions import clash, failed_precondition
from studio.routing.route import UNMATCHED_TIERS, Outcome, Query, Route, Verdict
from studio.runtime.slash_invocation import refusal_notes
from studio.trace import TurnTrace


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
            if key not in query.context and (found := self._way_to(key))
        }
        self._notes = self._drop_deleted()
        self.asked_again = False
        """Whether the message matched the waiting skills, as a correction does, and as some answers do."""
        self._verdicts: dict[str, tuple[Outcome, str]] = {}
        self.asked: tuple[str, ...] = ()
        """The skills that the message itself asked for. A continuation neither opens a task nor is progress."""
        self.query = replace(query, context=frozenset({*query.context, *self._obtainable}))
        if under_way := self._under_way():
            # A side question may be followed up once. After that, a short reply belongs to the task.
            last = before.route if before else None
            was_asked = last and last.tier != "continuation" and not self._is_single
            previous = [*under_way, *(query.previous or () if was_asked else ())]
            waiting = self.state.waiting.skills if self.state.waiting else ()
            self.query = replace(
                self.query, previous=tuple(dict.fromkeys(previous)), under_way=(*under_way, *waiting)
            )

    def settle(self, route: Route, turn: int = 0) -> Route:
        """The route that runs. `state` then holds the waiting request, and lacks whatever the user dropped."""
        if refused := refusal_notes(self.library, self.query.message):
            route = route.changed(notes=(*refused, *route.notes))
        self.asked = () if route.tier == "continuation" else route.skills
        if not (self._obtainable or self.state.tasks or self.state.waiting or self._notes):
            return route
        skills = self.library.skills
        always = [name for name in route.skills if skills[name].spec.routing == "always"]
        matched = (
            [] if route.tier in UNMATCHED_TIERS else [name for name in route.skills if name not in always]
        )
        if is_dropped := route.abandons and self._drop_latest():
            matched = [name for name in matched if self.asked and name not in self.query.under_way]
        elif not self.asked and self._under_way() and (self._is_single or self._is_ready()):
            matched = []
        chosen = self._with_obtainer(matched, turn)
        self.asked = tuple(chosen) if self.asked else ()
        if not chosen and not is_dropped:
            waiting = self.state.waiting
            chosen = list(waiting.skills) if waiting and self._is_ready() else self._under_way()[:1]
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
            "notes": (*route.notes, *self._notes),
        }
        if names != route.skills:
            fields["category"] = leading[0].spec.category if leading else None
            fields["complexity"] = complexity_of(leading)
        return route.changed(**fields)

    def _can_run(self, name: str) -> bool:
        skill = self.library.skills.get(name)
        return bool(skill and not failed_precondition(skill, self._given, self.library.config))

    def _missing(self, skill: Skill) -> list[str]:
        return [key for key in skill.spec.requires if key not in self._given.context]

    def _way_to(self, key: str, seen: tuple[str, ...] = ()) -> dict[str, str]:
        """The keys to get for this one's sake, itself last, each with its `obtain` skill. Empty if one cannot be got."""
        declared = self.library.config.context.get(key)
        if key in seen or not declared or not (skill := self.library.skills.get(declared.obtain or "")):
            return {}
        if failed_precondition(skill, replace(self._given, context=skill.spec.requires), self.library.config):
            return {}
        ways = [self._way_to(other, (*seen, key)) for other in self._missing(skill)]
        return dict(step for way in (*ways, {key: skill.name}) for step in way.items()) if all(ways) else {}

    def _lacking(self, names: Iterable[str]) -> dict[str, str]:
        """The keys to get before these skills can run, in order, each with its `obtain` skill."""
        skills = (self.library.skills[name] for name in names if name in self.library.skills)
        ways = (self._obtainable.get(key, {}) for skill in skills for key in self._missing(skill))
        return dict(step for way in ways for step in way.items())

    def _is_ready(self) -> bool:
        """Whether a request waits that could run now: its value came from elsewhere, or its step failed."""
        return bool(self.state.waiting and all(map(self._can_run, self.state.waiting.skills)))

    def _under_way(self) -> list[str]:
        """The skills that a message which matches nothing belongs to, the likeliest first."""
        waiting = self.state.waiting.skills if self.state.waiting else ()
        needed = list(waiting if self._is_ready() else self._lacking(waiting).values())
        return [*needed[:1], *(task.skill for task in self.state.tasks if self._can_run(task.skill))]

    def _drop_deleted(self) -> list[str]:
        state, named = self.state, self.library.named
        held = (*(task.skill for task in state.tasks), *(state.waiting.skills if state.waiting else ()))
        if gone := [name for name in held if name not in named]:
            left = tuple(name for name in state.waiting.skills if name in named) if state.waiting else ()
            self.state = state.changed(
                tasks=tuple(task for task in state.tasks if task.skill in named),
                waiting=state.waiting.changed(skills=left) if state.waiting and left else None,
            )
        return [f"{name} no longer exists, so the conversation drops it" for name in dict.fromkeys(gone)]

    def _drop_latest(self) -> bool:
        state = self.state
        if waiting := state.waiting:
            tasks = tuple(task for task in state.tasks if task.skill != waiting.obtain)
            self.state = state.changed(waiting=None, tasks=tasks)
            self._notes.append(f"the message drops the request for {' + '.join(waiting.skills)}")
        elif state.tasks:
            self.state = state.changed(tasks=state.tasks[1:])
            self._notes.append(f"the message drops {state.tasks[0].skill}")
        return self.state is not state

    def _with_obtainer(self, matched: list[str], turn: int) -> list[str]:
        """The matched skills, with the barred ones replaced by the skill that gets what they lack."""
        skills, waiting = self.library.skills, self.state.waiting
        if waiting and self._is_ready():
            if not (matched := [name for name in matched if name != waiting.obtain]):
                return []
            # Asked anew, or the user has moved on.
            self.state, waiting = self.state.changed(waiting=None), None
        barred = tuple(name for name in matched if self._missing(skills[name]))
        if not (lacking := self._lacking(barred)):
            if waiting and (lacking := self._lacking(waiting.skills)):
                self.state = self.state.changed(waiting=waiting.needing(lacking))
            return matched
        request = self._request_for(barred, lacking).changed(progress=turn)
        self.state, key, obtainer = self.state.changed(waiting=request), request.key, request.obtain
        self._verdicts |= dict.fromkeys(
            barred, ("ineligible", f"requires context {key}, so it waits for {obtainer}")
        )
        self._verdicts[obtainer] = "primary", f"gets {key}, which {barred[0]} requires"
        others = (name for name in matched if name not in (*barred, obtainer))
        return [obtainer, *(name for name in others if not clash(skills[name], skills[obtainer]))]

    def _request_for(self, barred: tuple[str, ...], lacking: dict[str, str]) -> WaitingRequest:
        """Giving an order number may match a barred skill, and must not replace the question if that can be helped."""
        skills, waiting = self.library.skills, self.state.waiting
        new = WaitingRequest(skills=barred, message=self._given.message, key="", obtain="").needing(lacking)
        if not waiting:
            return new
        if not (added := [name for name in barred if name not in waiting.skills]):
            self.asked_again = bool(self.asked)
            return waiting.needing(self._lacking(waiting.skills))
        both = [skills[name] for name in (*waiting.skills, *added) if name in skills]
        if (
            self._is_single
            or self._lacking(waiting.skills) != lacking
            or any(skill.spec.output is not None for skill in both)
            or any(clash(*pair) for pair in combinations(both, 2))
        ):
            self._notes.append(f"the request for {' + '.join(waiting.skills)} is replaced")
            return new
        joined = waiting.changed(skills=(*waiting.skills, *added))
        return joined.with_more(new.message).needing(lacking)

    def _joining(self, chosen: list[str]) -> list[str]:
        """The open tasks, and the skill that a request waits for, since any message may hold its answer."""
        skills, waiting, joined = self.library.skills, self.state.waiting, list[str]()
        reasons = {task.skill: f"is open until {task.until}" for task in self.state.tasks}
        if waiting and self._lacking(waiting.skills):
            reasons = {waiting.obtain: f"gets {waiting.key} for the waiting request"} | reasons
        for name, reason in reasons.items():
            if name not in chosen and self._can_run(name):
                clashes = (clash(skills[name], skills[other]) for other in (*chosen, *joined))
                if found := next(filter(None, clashes), None):
                    self._verdicts[name] = "lost", f"{reason}, but {found}"
                else:
                    self._verdicts[name] = "joined", reason
                    joined.append(name)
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
                verdicts[name] = verdict.changed(verdict=outcome, reason=reason)
        return tuple(verdicts.values())
