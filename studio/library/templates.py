"""The {{placeholders}} of a prompt."""

import re
from typing import NamedTuple

TURN_VALUES = ("message", "previous_output", "triggering_event")

_PLACEHOLDER = re.compile(r"\\\{\{|\{\{([^{}\n]*)\}\}")


class Placeholder(NamedTuple):
    name: str
    alone: bool
    """Whether it has its line to itself, and so stands for a block of text rather than for a word."""

    @property
    def context_key(self) -> str | None:
        return self.name.split(".")[1] if self.name.startswith("context.") else None

    @property
    def step(self) -> str | None:
        return self.name.removeprefix("steps.") if self.name.startswith("steps.") else None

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
            parts.append("{{" if found[1] is None else Placeholder(found[1].strip(), found[0] == bare))
            position = found.end()
        parts.append(line[position:])
    return tuple(parts)


def placeholders(template: Template) -> list[Placeholder]:
    return [part for part in template if isinstance(part, Placeholder)]
