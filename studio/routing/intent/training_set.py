"""The texts that the classifier learns from: all that each skill says of itself, and the labelled messages."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import lru_cache

from studio.library.library import Library
from studio.library.skill import Skill
from studio.routing.cue_words import EXCLUSION, JOINING
from studio.routing.history import excerpt, sentences_of
from studio.routing.intent.encoder_files import is_learned

_SENTENCES, _PASSAGES, _PASSAGE_CHARS, _READ_CHARS = 8, 3, 240, 20_000
_NOT_PROSE = re.compile(
    r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|<!--.*?(?:-->|\Z)|^[ \t]*\|[^\n]*|\]\([^)\n]*\)", re.M | re.S
)
_HEADING = re.compile(r"^#+ +(.+)", re.M)
_ITEM_END = re.compile(rf"[,;、，()]|\bn?or\b|{JOINING.pattern}")


@dataclass(frozen=True)
class SkillTexts:
    """What one skill is learned from."""

    name: str
    examples: tuple[str, ...] = ()
    """Messages that are for it: its own examples, then the labelled ones."""
    about: tuple[str, ...] = ()
    """Its description and `when_to_use`, whole and sentence by sentence."""
    body: tuple[str, ...] = ()
    """The headings and first paragraphs of a SKILL.md."""
    exclusions: tuple[str, ...] = ()
    """What it says that it is not for."""


@dataclass(frozen=True)
class TrainingSet:
    """All that one audience's classifier is fitted to. Equal sets share a classifier."""

    skills: tuple[SkillTexts, ...]
    labelled: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Each message of `training/`, with its skills. No names means "no skill"."""


NO_SKILLS = TrainingSet((SkillTexts("", ("",)),))
"""For following a conversation where every skill has only triggers. Its one class matches nothing."""


def training_set(library: Library, audience: str | None) -> TrainingSet:
    skills = {
        name: skill
        for name, skill in library.skills.items()
        if skill.spec.routing in ("match", "fallback") and skill.spec.is_for(audience)
    }
    labelled, taught = [], defaultdict(list)
    for case in library.training:
        agent = library.config.agents.get(case.agent or "")
        names = tuple(name for name in case.expect if name in skills)
        # A reply such as "yes please" has its label only because of the history.
        if case.history or case.hint or (agent and agent.audience != audience) or (case.expect and not names):
            continue
        labelled.append((excerpt(case.message.strip()), names))
        for name in names:
            taught[name].append(labelled[-1][0])
    texts = [_texts_of(skill) for skill in skills.values() if is_learned(skill) or skill.name in taught]
    return TrainingSet(
        tuple(
            replace(own, examples=tuple(dict.fromkeys((*own.examples, *taught[own.name])))) for own in texts
        ),
        tuple(labelled),
    )


@lru_cache(maxsize=4096)
def _texts_of(skill: Skill) -> SkillTexts:
    spec = skill.spec
    examples = tuple(excerpt(text.strip()) for text in spec.examples if text.strip())
    if spec.routing == "fallback":
        return SkillTexts(skill.name, examples)
    when = skill.front_matter.get("when_to_use")
    about: list[str] = []
    exclusions: list[str] = []
    for text in (spec.description, ". ".join(map(str, when)) if isinstance(when, list) else str(when or "")):
        kept = _without_exclusions(text[:_READ_CHARS], exclusions)
        about += [excerpt(" ".join(kept)), *[part for part in kept if len(part) > 15][:_SENTENCES]]
    body = []
    if skill.is_markdown:
        prose = _NOT_PROSE.sub("", spec.prompt[:_READ_CHARS])
        paragraphs = [", ".join(_HEADING.findall(prose)), *_HEADING.sub("", prose).split("\n\n")]
        body = [" ".join(_without_exclusions(text, []))[:_PASSAGE_CHARS] for text in paragraphs[:12]]
    about = list(dict.fromkeys(filter(None, about))) or ([] if examples else [skill.name])
    body = [text for text in dict.fromkeys(body) if len(text) > 30 and text not in about][:_PASSAGES]
    return SkillTexts(skill.name, examples, tuple(about), tuple(body), tuple(exclusions[: 2 * _SENTENCES]))


def _without_exclusions(text: str, exclusions: list[str]) -> list[str]:
    """The text's sentences. What follows "Do not use for" or the like goes to `exclusions`, item by item."""
    kept = []
    for sentence in sentences_of(text):
        if found := EXCLUSION.search(sentence):
            items = (item.strip(" .:*。") for item in _ITEM_END.split(sentence[found.end() :]))
            exclusions += [excerpt(item) for item in items if len(item) > 1]
            sentence = sentence[: found.start()]
        if sentence := sentence.strip(" *-,;("):
            kept.append(sentence)
    return kept
