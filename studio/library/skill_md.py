"""An Agent Skill (SKILL.md), read in place."""

import re
from pathlib import PurePosixPath

from studio.library.documents import Document
from studio.library.schema import SkillSpec
from studio.library.skill import Skill

_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)


def read_skill_md(document: Document, sidecar: Document | None, resources: tuple[str, ...]) -> Skill:
    import yaml

    spec, problems = sidecar.parse(SkillSpec) if sidecar else (None, [])
    front = _FRONT_MATTER.match(document.text)
    try:
        fields = yaml.load(front[1], yaml.CBaseLoader) if front else {}
    except yaml.YAMLError as error:
        fields = {}
        problems.append(document.problem("syntax", f"the front matter is not YAML: {error}"))
    description = fields.get("description") if isinstance(fields, dict) else None
    spec = spec or SkillSpec()
    update = {
        "description": spec.description or (description if isinstance(description, str) else ""),
        "prompt": document.text[front.end() if front else 0 :],
    }
    name = PurePosixPath(document.path).parent.name
    return Skill(name, spec.model_copy(update=update), document, tuple(problems), sidecar, resources)
