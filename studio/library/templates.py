"""The {{placeholders}} of a prompt."""

import re
from collections.abc import Container
from typing import NamedTuple

TURN_VALUES = {
    "message": "The user's message.",
    "previous_output": "The output of the step that this one follows.",
    "triggering_event": "What started this step, as JSON.",
}
SENTENCE_ENDS = (".", "!", "?", "。")

_UNCLOSED = re.compile(r"(?<![\\{])\{\{ *+[\w.-]++(?! *\}\})")
_PLACEHOLDER = re.compile(r"\\\{\{|\{\{([^{}\n]*)\}\}")


class Placeholder(NamedTuple):
    """One {{name}} in a prompt."""

    name: str
    alone: bool
    """Whether it has its line to itself, and so stands for a block of text rather than for a word."""
    opens_sentence: bool = False

    @property
    def context_key(self) -> str | None:
        return self.name.split(".")[1] if self.name.startswith("context.") else None

    @property
    def step(self) -> str | None:
        return self.name.removeprefix("steps.") if self.name.startswith("steps.") else None

    def step_and_fields(self, skills: Container[str]) -> tuple[str, list[str]]:
        """The skill and the path in `steps.classify.amount`. A skill's own name may have a dot."""
        name, *fields = [str(self.step)] if self.step in skills else str(self.step).split(".")
        return name, fields

    @property
    def is_reference(self) -> bool:
        """Whether it names a fragment or a skill."""
        return self.name not in TURN_VALUES and not self.name.startswith(("context.", "steps."))


Template = tuple[str | Placeholder, ...]


def parse_template(text: str) -> Template:
    if "{{" not in text:
        return (text,)
    parts: list[str | Placeholder] = []
    for line in text.splitlines(keepends=True):
        position, bare = 0, line.strip()
        for found in _PLACEHOLDER.finditer(line):
            parts.append(line[position : found.start()])
            if found[1] is None:
                parts.append("{{")
            else:
                before = line[max(0, found.start() - 8) : found.start()].rstrip()
                opens = not before or before.endswith((*SENTENCE_ENDS, "}}"))
                parts.append(Placeholder(found[1].strip(), found[0] == bare, opens))
            position = found.end()
        parts.append(line[position:])
    return tuple(parts)


def placeholders(template: Template) -> list[Placeholder]:
    return [part for part in template if isinstance(part, Placeholder)]


def unclosed(text: str) -> list[str]:
    """The starts of placeholders that lack their closing braces, and so would be sent as they are."""
    return [found[0] for found in _UNCLOSED.finditer(text) if not _PLACEHOLDER.match(text, found.start())]
