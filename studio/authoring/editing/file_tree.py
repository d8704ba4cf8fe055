"""The workspace as a tree: skills by folder with their chains, then fragments, training, checks and the operator's files."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from studio.library.folder import CHECKS, CONFIG, HANDLERS, TRAINING
from studio.library.library import Library
from studio.library.skill import Skill

_DEEPEST_BRANCH = 6


class TreeNode(NamedTuple):
    """One row of the file list."""

    label: str
    path: str
    branch: str = ""
    """The box-drawing prefix that shows its place in a chain or a folder."""
    help: str = ""


def outline(library: Library, unfolded: Collection[str] = ()) -> dict[str, list[TreeNode]]:
    """Entries by heading. The Agent Skills whose paths are `unfolded` also list their other files."""
    groups: dict[str, list[TreeNode]] = defaultdict(list)
    for root, chain in _chains(library):
        for skill, branch in chain:
            groups[_folder(root)].append(TreeNode(skill.name, skill.path, branch, skill.spec.description))
            if skill.path in unfolded:
                groups[_folder(root)] += _other_files(skill, " " * len(branch) + "· ")
    groups = dict(sorted(groups.items(), key=lambda group: (group[0] != "skills", group[0])))
    layout = library.layout
    others = {
        "fragments": [
            TreeNode(name, fragment.path, help=fragment.spec.prompt[:200])
            for name, fragment in library.fragments.items()
        ],
        "documents": _listed(layout.retrieved, "skills/", "Searched for a context key"),
        "training": _listed(layout.training, TRAINING, "Labelled messages that teach the router"),
        "checks": _listed(layout.editable_checks, CHECKS),
        "set-up": [
            TreeNode("studio.toml", CONFIG, help="Agents, models, tools and limits"),
            TreeNode("tools.py", HANDLERS, help="The tools' handlers"),
        ],
    }
    groups |= {heading: groups.get(heading, []) + nodes for heading, nodes in others.items()}
    return {heading: entries for heading, entries in groups.items() if entries}


def shape_of(library: Library) -> object:
    """A cheap key that changes whenever the outline would."""
    skills = [(entry.name, entry.spec.after, entry.spec.description) for entry in library.entries]
    return library.layout, skills, list(library.fragments.values())


def every_file(library: Library) -> list[TreeNode]:
    return [entry for entries in outline(library, library.layout.agent_skills).values() for entry in entries]


def _listed(paths: list[str], top: str, help: str = "") -> list[TreeNode]:
    return [TreeNode(path.removeprefix(top), path, help=help) for path in paths]


def _folder(skill: Skill) -> str:
    folder = skill.collection[:-1].removeprefix("skills/").removesuffix("/skills") or "skills"
    return f"{folder}/" if folder == "set-up" else folder


def _other_files(skill: Skill, branch: str) -> list[TreeNode]:
    names = ["skill.toml"] * bool(skill.sidecar) + list(skill.resources)
    return [TreeNode(name, skill.home + name, branch) for name in names]


def _chains(library: Library) -> Iterator[tuple[Skill, list[tuple[Skill, str]]]]:
    """Each chain's first skill, and its rows. A join hangs under its first source, and a cycle starts at its first name."""
    names = library.entries_by_name
    parents = {s: next((name for name in s.spec.after if name in names), "") for s in library.entries}
    seen: set[Skill] = set()
    for root in sorted(library.entries, key=lambda skill: bool(parents[skill])):
        if root in seen:
            continue
        seen.add(root)
        chain, waiting = [], [(root, "", "")]
        while waiting:
            skill, branch, indent = waiting.pop()
            chain.append((skill, branch))
            followers = library.followers.get(skill.name, ())
            steps = [step for step in followers if parents[step] == skill.name and step not in seen]
            seen.update(steps)
            indent = indent[: 2 * _DEEPEST_BRANCH]
            for step in reversed(steps):
                tie, rail = ("╰ ", "  ") if step is steps[-1] else ("├ ", "│ ")
                waiting.append((step, indent + tie, indent + rail))
        yield root, chain
