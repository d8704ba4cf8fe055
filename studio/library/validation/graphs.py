"""Checks on the graphs of chains, includes and aliases."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import TYPE_CHECKING

from studio.library.diagnostics import Diagnostic
from studio.library.folder import CONFIG
from studio.library.schema import split_chain
from studio.library.skill import Skill

if TYPE_CHECKING:
    from studio.library.library import Library


def check_cycles(library: "Library") -> Iterator[Diagnostic]:
    skills = {skill.name: skill for skill in library.entries}
    for name, target, loop in _cycles({name: skill.spec.after for name, skill in skills.items()}):
        message = f"the chain is a cycle ({loop}); remove one `after`"
        yield skills[name].keys.problem("chain-cycle", message, ("after",), target)
    for name, target, loop in _cycles({name: skill.references for name, skill in library.named.items()}):
        yield at_reference(
            library.named[name], target, "include-cycle", f"includes form a cycle ({loop}); remove one"
        )
    for name, target, loop in _cycles(
        {name: split_chain(chain) for name, chain in library.config.models.items()}
    ):
        message = f"aliases form a cycle ({loop}); name a model instead"
        yield library.documents[CONFIG].problem("alias-cycle", message, ("models", name), target)


def _cycles(edges: Mapping[str, Iterable[str]]) -> Iterator[tuple[str, str, str]]:
    """For each node of each cycle: the node, the next one, and the cycle in words."""
    # Most skills only lead to fragments that lead nowhere, and so cannot be on a cycle.
    inner = {
        node: [target for target in targets if edges.get(target)]
        for node, targets in edges.items()
        if targets
    }
    graph = {node: targets for node, targets in inner.items() if targets}
    while True:
        try:
            return TopologicalSorter(graph).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
        loop = " → ".join(cycle if len(cycle) <= 12 else [*cycle[:10], "…", cycle[-1]])
        for node, target in pairwise(cycle):
            del graph[node]
            yield node, target, loop


def check_depth(library: "Library") -> Iterator[Diagnostic]:
    chained = {skill.name: skill for skill in library.entries if skill.spec.after}
    try:
        order = list(
            TopologicalSorter({name: skill.spec.after for name, skill in chained.items()}).static_order()
        )
    except CycleError:
        return
    limit = library.config.limits.chain_depth
    depths: dict[str, int] = defaultdict(int)
    for skill in (chained[name] for name in order if name in chained):
        depth = depths[skill.name] = 1 + max(depths[source] for source in skill.spec.after)
        if depth > limit:
            message = f"this step is at depth {depth} and will not run; shorten the chain or raise chain_depth ({limit})"
            yield skill.keys.problem("chain-too-deep", message, ("after",), severity="warning")


def check_includes(library: "Library", problems: list[Diagnostic]) -> Iterator[Diagnostic]:
    """A skill whose included text is broken is broken too; otherwise it would run with part of its prompt."""
    paths = {problem.path for problem in problems if problem.severity == "error"}
    everything = library.everything
    broken = [skill for skill in everything if any(document.path in paths for document in skill.documents)]
    users = defaultdict(list)
    for skill in everything if broken else ():
        for name in skill.references:
            users[name].append(skill)
    seen = set(broken)
    for needed in broken:
        for user in users[needed.name]:
            if user not in seen:
                seen.add(user)
                broken.append(user)
                yield at_reference(
                    user, needed.name, "broken-include", f"{needed.path} has errors; mend them first"
                )


def at_reference(skill: Skill, name: str, code: str, message: str) -> Diagnostic:
    """An error at the place where the skill includes or names another's text."""
    if name in skill.spec.include:
        return skill.keys.problem(code, message, ("include",), name)
    return skill.document.problem(code, message, ("prompt",), name)
