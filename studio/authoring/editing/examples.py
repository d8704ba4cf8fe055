"""Teaching the router a message by adding it to a skill's examples."""

from functools import partial

from studio.authoring.editing.changes import Change
from studio.library.library import Library
from studio.library.skill import Skill
from studio.library.toml.edit import Edit, add_to_list, remove_from_list
from studio.text import fold


def add_example(library: Library, skill: Skill, message: str) -> tuple[Change, list[str]]:
    """The change that makes the message an example of this skill, and the skills that it is removed from.

    An example that two skills of one audience share would teach the router nothing, so it moves."""
    example = " ".join(message.split())
    edits: dict[str, Edit] = {skill.settings_path: partial(add_to_list, key="examples", item=example)}
    rivals = []
    for other in library.skills.values():
        copies = [text for text in other.spec.examples if fold(text) == fold(example)]
        if copies and other.name != skill.name and other.spec.audience == skill.spec.audience:
            edits[other.settings_path] = partial(_without_examples, copies)
            rivals.append(other.name)
    return Change(edits), rivals


def _without_examples(examples: list[str], text: str) -> str:
    for example in examples:
        text = remove_from_list(text, "examples", example)
    return text
