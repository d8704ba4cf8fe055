"""The local tiers in order: preconditions, a hint, triggers, examples, continuation, then the fallback."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING

from studio.library.library import Library
from studio.library.patterns import MatchText
from studio.library.schema import Complexity
from studio.library.skill import complexity_of
from studio.routing.eligibility import EligibleSkills
from studio.routing.history import PreviousTurn, excerpt, recent_turns
from studio.routing.intent.encoder_files import EncoderError, EncoderFiles, is_learned
from studio.routing.route import Query, Route, Verdict
from studio.routing.selection import Candidate, Proposal, Rejection, by_strength, is_tied, select
from studio.routing.verdicts import Verdicts
from studio.text import unknown

if TYPE_CHECKING:  # These bring numpy, which a workspace of triggers alone may never need.
    from studio.routing.intent.classifier import IntentClassifier, Prediction
    from studio.routing.scores import MessageScores

_QUICK_CHARS = 400


@dataclass(frozen=True)
class _Model:
    """The learned tier as it stands for one audience."""

    reader: "IntentClassifier | None"
    note: str | None
    awaits_encoder: bool
    faint: dict[tuple[int, float], Verdict]


@dataclass(frozen=True)
class _Decision:
    selected: list[Candidate]
    losses: list[Rejection]
    proposal: Proposal
    reading: "Prediction | None"


class Router:
    """Routes on one version of the library. It may be used from any thread, and it never downloads."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.encoder = EncoderFiles.of(library)
        self._models: dict[str | None, _Model] = {}
        """By audience: another audience's examples must not draw this one's messages away."""
        self._fitting = threading.Lock()
        self._eligible_skills = lru_cache(64)(lambda *setting: EligibleSkills.of(library, *setting))
        self._replay = lru_cache(4096)(self._replayed)

    def warm(self, agent: str | None = None) -> None:
        """Load the encoder and fit the examples now, so that the first message need not wait."""
        self._model(self.library.config.agent_name(agent))

    def is_quick(self, query: Query) -> bool:
        """Whether `route` will take a few milliseconds at most, and so may run on an event loop."""
        replays = query.previous is None and query.history
        unprepared = query.previous and not self.encoder.useful  # Continuation is loaded on first use.
        return (
            bool(self._fitted(query.agent))
            and len(query.message) <= _QUICK_CHARS
            and not replays
            and (self.encoder.quick or not self.encoder.useful)
            and not unprepared
        )

    def score(self, messages: Sequence[str], agent: str | None = None) -> "MessageScores | None":
        """Each message's vector, scores and confidence. None if no skill has examples or a description."""
        from studio.routing.scores import MessageScores

        classifier = self._model(self.library.config.agent_name(agent)).reader
        return MessageScores.of(classifier, messages) if classifier else None

    def route(
        self, query: Query, chosen: Sequence[str] | None = None, complexity: Complexity | None = None
    ) -> Route:
        """Route with no model call. `chosen` and `complexity` are the model tier's answer, once it has one."""
        model, subject = self._model(query.agent), MatchText(query.message)
        eligible_skills = self._roster_for(query, subject)
        decision = self._decide(model, query, subject, eligible_skills, self._before(query), chosen)
        selected, proposal = decision.selected, decision.proposal
        tier = selected[0].tier if selected else "none"
        leading = [claim.skill for claim in selected if claim.tier != "always" or tier == "always"]
        unmatched = tier in ("none", "fallback", "always") and not proposal.ended
        in_doubt = unmatched or proposal.unsure or is_tied(selected, decision.losses)
        verdicts = Verdicts(model.reader, decision.reading, model.faint)
        notes = [self._ignored_hint(query.hint, eligible_skills), *proposal.notes, model.note]
        if model.reader and not model.note:
            notes.append(self.encoder.language_note(query.message))
        return Route(
            skills=tuple(claim.skill.name for claim in selected),
            tier=tier,
            category=leading[0].spec.category if leading else None,
            complexity="complex" if complexity == "complex" else complexity_of(leading),
            candidates=tuple(
                verdicts.best_first(
                    selected, decision.losses, eligible_skills.eligible, eligible_skills.barred
                )
            ),
            confidence=round(decision.reading.confidence, 3) if decision.reading else None,
            ambiguous=in_doubt and chosen is None and tier != "hint",
            notes=tuple(filter(None, notes)),
        )

    def _decide(
        self,
        model: _Model,
        query: Query,
        subject: MatchText,
        eligible_skills: EligibleSkills,
        before: PreviousTurn | None,
        chosen: Sequence[str] | None = None,
    ) -> _Decision:
        eligible, matches = eligible_skills.eligible, eligible_skills.matches(subject)
        hinted = (
            [Candidate(eligible[query.hint], "hint", "named by the hint")] if query.hint in eligible else []
        )
        before = before.among(eligible) if before and not hinted else None
        reading = model.reader.read(excerpt(query.message)) if model.reader else None
        proposal = Proposal()
        if reading or (before and not matches):
            from studio.routing.intent.tier import propose

            proposal = propose(query.message, model.reader, reading, eligible, matches, before)
        if chosen is not None:
            proposal = proposal.overruled(chosen)
        lost = [loss.claim for loss in proposal.losses]
        claims = [
            *hinted,
            *(
                Candidate(eligible[name], "model", "chosen by router_llm")
                for name in chosen or ()
                if name in eligible
            ),
            *by_strength(claim for claim in (*matches, *proposal.claims) if claim not in lost),
        ]
        agent = self.library.config.agents[query.agent]
        room = 1 if (query.mode or agent.mode) == "single" else agent.max_skills
        claims = claims or eligible_skills.standing("fallback", "nothing else matched")[:1]
        selected, losses = select([*claims, *eligible_skills.standing("always", "joins every turn")], room)
        return _Decision(selected, [*losses, *proposal.losses], proposal, reading)

    def _roster_for(self, query: Query, subject: MatchText) -> EligibleSkills:
        return self._eligible_skills(query.agent, query.sender, frozenset(query.context)).unless(
            subject, query.hint
        )

    def _before(self, query: Query) -> PreviousTurn | None:
        """The previous turn. If its route was not recorded, the recent messages are routed again."""
        if query.previous is not None:
            turns = recent_turns(query.history, 1) if query.previous else []
            return PreviousTurn(query.previous, *(turns[0] if turns else ("", "")))
        before = None
        setting = Query("", query.agent, query.mode, query.sender, frozenset(query.context))
        for asked, answered in recent_turns(query.history):
            before = PreviousTurn(self._replay(setting, asked, before), asked, answered)
        return before

    def _replayed(self, setting: Query, message: str, before: PreviousTurn | None) -> tuple[str, ...]:
        query, subject = replace(setting, message=message), MatchText(message)
        decision = self._decide(
            self._model(query.agent), query, subject, self._roster_for(query, subject), before
        )
        return tuple(claim.skill.name for claim in decision.selected)

    def _fitted(self, agent: str) -> _Model | None:
        model = self._models.get(self.library.config.agents[agent].audience)
        return None if model and model.awaits_encoder and self.encoder.cached else model

    def _model(self, agent: str) -> _Model:
        if model := self._fitted(agent):
            return model
        audience = self.library.config.agents[agent].audience
        with self._fitting:
            self._models[audience] = model = self._fitted(agent) or self._fit(audience)
            self._replay.cache_clear()
        return model

    def _fit(self, audience: str | None) -> _Model:
        skills = [
            skill
            for skill in self.library.skills.values()
            if is_learned(skill) and skill.spec.is_for(audience)
        ]
        if not skills:
            return _Model(None, None, False, {})
        import studio.routing.intent.tier  # noqa: F401  # Now, so that a quick route has nothing left to load.
        from studio.routing.intent.classifier import fit

        awaits_encoder = not (self.encoder.cached or self.encoder.off)
        try:
            encoder, note = self.encoder.load(), None
        except EncoderError as error:
            encoder, note = None, f"examples are matched by words alone (the lexical model): {error}"
        return _Model(fit(skills, encoder), note, awaits_encoder, {})

    def _ignored_hint(self, hint: str | None, eligible_skills: EligibleSkills) -> str | None:
        if not hint or hint in eligible_skills.eligible:
            return None
        if barred := next((verdict for verdict in eligible_skills.barred if verdict.skill == hint), None):
            return f"hint ignored: {hint} {barred.reason}"
        return f"hint ignored: {unknown('skill', hint, self.library.skills)}"
