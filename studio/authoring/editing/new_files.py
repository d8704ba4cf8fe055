"""New skills, fragments and checks: where each goes, and the text that it starts with."""

import json
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import tomli_w

from studio.authoring.chains.members import relieved_of_reply
from studio.authoring.editing.changes import Change
from studio.authoring.editing.examples import example_sentence
from studio.errors import InputError
from studio.library.folder import CHECKS, FRAGMENTS, FolderLayout
from studio.library.library import Library
from studio.library.skill_md.front_matter_edit import yaml_scalar
from studio.library.templates import TURN_VALUES
from studio.library.toml.edit import Edit, set_value
from studio.library.toml.skill_file import skill_toml
from studio.text import fold, well_formed

_NAME = re.compile(r"(?:\w[\w-]{0,63}/){0,8}\w[\w-]{0,63}")
_FIRST_PLACEHOLDER = re.compile(
    r'^(?:description = "|description: (?=Use when)|\{"message": "|(?=Answer questions))([^"\n]+)',
    re.MULTILINE,
)
"""What the author replaces first. A description that holds the author's own example is passed over."""
_LLM_LINE = '# llm = "best"'
_WHEN_LINE = "# when = \"previous.team == 'billing'\""


@dataclass(frozen=True)
class TemplateValues:
    """What a template fills in, beside the name."""

    agent: str | None = None
    message: str = ""
    """A message that the new skill should answer."""
    after: tuple[str, ...] = ()
    """The skills that a chain step follows."""
    reply: bool = False
    """Whether a chain step gives the reply."""


@dataclass(frozen=True)
class FileTemplate:
    """A kind of file that the author can create."""

    title: str
    help: str
    ending: str
    write: Callable[[str, str | None, TemplateValues], str]
    """Makes the text from the name, the agent's audience and the values."""
    folder: str = ""
    """Where it must go. A skill goes beside the others of its audience."""


def checked_name(typed: str) -> str:
    """A name, perhaps after its folders, that is safe in a path, a TOML string and a placeholder."""
    name = "-".join(typed.split())
    name = re.sub(r"\.(toml|md|jsonl)$", "", name)
    if not _NAME.fullmatch(name):
        raise InputError(
            "Use up to 64 letters, digits, - and _, such as late-checkout or guest/late-checkout."
        )
    return name


def require_unused(library: Library, path: str, name: str, but: str = "") -> None:
    """Refuse a path or a name for a skill or fragment that is taken, or where it would be read as something else."""
    if name in TURN_VALUES:
        raise InputError(f"{{{{{name}}}}} is a built-in placeholder; choose another name")
    for other in library.skills_and_fragments:
        if other.name.casefold() == name.casefold() and other.path != but:
            raise InputError(f"'{name}' is the name of {other.path}; choose another")
    layout = FolderLayout.of({*library.parsed_files, path} - {but})
    if path not in (*layout.skills, *layout.fragments, *layout.agent_skills) or path.startswith(CHECKS):
        raise InputError(f"{path} would not be read as a skill there; choose another name or folder")


def new_file_edit(path: str, text: str) -> Edit:
    """An edit that fills a new file, and never replaces one that has text."""

    def fill(old: str) -> str:
        if old:
            raise InputError(f"{path} exists already; choose another name")
        return text

    return fill


def create(library: Library, template: FileTemplate, typed: str, values: TemplateValues) -> Change:
    name, audience = checked_name(typed), library.config.agent(values.agent).audience
    folder = template.folder or ("skills/" if "/" in name else _usual_folder(library, template, audience))
    path, stem = f"{folder}{name}{template.ending}", name.rpartition("/")[2]
    if folder != CHECKS:
        require_unused(library, path, name if folder == FRAGMENTS else stem)
    relieved = relieved_of_reply(library, values.after)
    text = template.write(stem, audience, replace(values, reply=bool(relieved)))
    edits = {path: new_file_edit(path, text)}
    for skill in relieved:
        if skill.spec.reply:
            edits[skill.settings_path] = partial(set_value, key="reply", value=False)
    placeholder = _FIRST_PLACEHOLDER.search(text)
    return Change(edits, opens=path, selects=placeholder[1] if placeholder else "")


def usual_template(library: Library) -> FileTemplate:
    """Among SKILL.md files alone, a new skill is one too."""
    return AGENT_SKILL if library.entries and all(skill.is_markdown for skill in library.entries) else SKILL


def name_from(message: str) -> str:
    """A first guess at a name: the text's three longest words, in order."""
    words = list(dict.fromkeys(re.findall(r"\w+", fold(message[:200]))))
    longest = sorted(words, key=len, reverse=True)[:3]
    return "-".join(word for word in words if word in longest)[:40] or "new-skill"


def _usual_folder(library: Library, template: FileTemplate, audience: str | None) -> str:
    """Where most skills of its audience are or, since other hosts look only in certain places, most SKILL.md."""
    if template is AGENT_SKILL:
        peers = [skill for skill in library.entries if skill.is_markdown and skill.home]
    else:
        peers = [
            skill for skill in library.entries if not skill.is_markdown and audience in skill.spec.audience
        ]
    return Counter(peer.collection for peer in peers).most_common(1)[0][0] if peers else "skills/"


def _words(name: str) -> str:
    return re.sub(r"[-_]+", " ", name).strip() or name


def skill_text(description: str, audience: str | None, prompt: str, **keys: Any) -> str:
    head = {"description": description} | ({"audience": audience} if audience else {}) | keys
    return skill_toml(head | {"prompt": f"{prompt}\n"})


def _above_prompt(text: str, *lines: str) -> str:
    return text.replace("\nprompt = ", "\n".join(["", *lines, "prompt = "]), 1)


def _matching(name: str, audience: str | None, values: TemplateValues) -> str:
    words = _words(name)
    example = well_formed(values.message.strip()) or f"I have a question about {words}"
    keys = {"triggers": [] if values.message else [words], "examples": [example], "tools": []}
    text = skill_text(f"Help with {words}.", audience, f"Answer questions about {words}.", **keys)
    return _above_prompt(text, _LLM_LINE)


def _always(name: str, audience: str | None, _: TemplateValues) -> str:
    description = f"Rules on {_words(name)} for every answer."
    return skill_text(description, audience, "Keep answers short.", route="always")


def _fallback(_name: str, audience: str | None, _: TemplateValues) -> str:
    prompt = "Say what you can help with."
    return skill_text("Answer what no other skill does.", audience, prompt, route="fallback")


def _step(name: str, audience: str | None, values: TemplateValues) -> str:
    is_join = len(values.after) > 1
    prompt = "The step before this one said: {{previous_output}}\n"
    if is_join:
        prompt = "The steps before this one said:\n{{previous_output}}\n"
    prompt += f"Working from that, do this step: {_words(name)}."
    after = list(values.after) if is_join else "".join(values.after)
    text = skill_text(f"Follow up on {' and '.join(values.after)}.", audience, prompt, after=after)
    reply = f"reply = {json.dumps(values.reply)}  # true gives its output to the user."
    return _above_prompt(text, reply, _WHEN_LINE, _LLM_LINE)


def _structured(name: str, audience: str | None, _: TemplateValues) -> str:
    words = _words(name)
    schema = {"type": "object", "required": ["answer"], "properties": {"answer": {"type": "string"}}}
    description, prompt = f"Answer about {words} as JSON.", f"Answer questions about {words}."
    head = skill_text(description, audience, prompt, triggers=[words])
    return f"{head}\n{tomli_w.dumps({'output': schema})}"


def _agent_skill(name: str, _audience: str | None, values: TemplateValues) -> str:
    words, example = _words(name), " ".join(well_formed(values.message[:500]).split())
    about = example_sentence(example) if example else f"Use when the user asks about {words}."
    front = f"name: {yaml_scalar(name)}\ndescription: {yaml_scalar(about)}"
    return f"---\n{front}\n---\n\n# {words.capitalize()}\n\nAnswer questions about {words}.\n"


def _cases(_name: str, _audience: str | None, _: TemplateValues) -> str:
    return json.dumps({"message": "a message that no skill should take", "expect": []}) + "\n"


def _scenario(name: str, _audience: str | None, values: TemplateValues) -> str:
    head = {"description": _words(name).capitalize(), "llm": "dry-run"}
    head |= {"agent": values.agent} if values.agent else {}
    return f'{tomli_w.dumps(head)}\n[[turns]]\nmessage = "Hello"\nexpect.status = "ok"\n'


SKILL = FileTemplate("Skill", "Selected by trigger phrases and example messages", ".toml", _matching)
STEP = FileTemplate("Chain step", "Runs after another skill, on its output", ".toml", _step)
FRAGMENT = FileTemplate("Fragment", "Prompt text that skills share", ".md", lambda *_: "", FRAGMENTS)
AGENT_SKILL = FileTemplate(
    "Agent Skill", "A SKILL.md folder, which other hosts read too", "/SKILL.md", _agent_skill
)
TEMPLATES = (
    SKILL,
    STEP,
    FileTemplate("Always-on skill", "Joins every turn", ".toml", _always),
    FileTemplate("Fallback skill", "Answers when nothing else matches", ".toml", _fallback),
    FileTemplate("Skill with JSON output", "Its answer must meet a schema", ".toml", _structured),
    AGENT_SKILL,
    FRAGMENT,
    FileTemplate("Routing cases", "Messages and the skills that they should reach", ".jsonl", _cases, CHECKS),
    FileTemplate("Scenario", "A conversation and what must be true of it", ".toml", _scenario, CHECKS),
)
