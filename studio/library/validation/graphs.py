"""Checks on the graphs of chains, includes and aliases."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from studio.library.contents import Contents
from studio.library.diagnostics import Diagnostic
from studio.library.folder import CONFIG
from studio.library.schema import split_chain
from studio.library.skill import Skill


def check_cycles(library: Contents) -> Iterator[Diagnostic]:
    chained = {skill.name: skill for skill in library.chained}
    for name, target, loop in _cycles({name: skill.spec.after for name, skill in chained.items()}):
        message = f"the chain is a cycle ({loop}); remove one `after`"
        yield chained[name].settings_file.problem("chain-cycle", message, ("after",), target)
    included = sorted(library.included_names & library.named.keys())
    for name, target, loop in _cycles({name: library.named[name].references for name in included}):
        message = f"includes form a cycle ({loop}); remove one"
        yield at_reference(library.named[name], target, "include-cycle", message)
    aliases = {name: split_chain(chain) for name, chain in library.config.models.items()}
    for name, target, loop in _cycles(aliases):
        message = f"aliases form a cycle ({loop}); name a model instead"
        yield library.parsed_files[CONFIG].problem("alias-cycle", message, ("models", name), target)


def _cycles(edges: Mapping[str, Iterable[str]]) -> Iterator[tuple[str, str, str]]:
    """For each node of each cycle: the node, the next one, and the cycle in words."""
    # Most nodes lead only to nodes that lead nowhere, and so cannot be on a cycle.
    graph = {node: inner for node, targets in edges.items() if (inner := list(filter(edges.get, targets)))}
    while True:
        try:
            return TopologicalSorter(graph).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
        loop = " → ".join(cycle if len(cycle) <= 12 else [*cycle[:10], "…", cycle[-1]])
        for node, target in pairwise(cycle):
            del graph[node]
            yield node, target, loop


def check_depth(library: Contents) -> Iterator[Diagnostic]:
    chained = {skill.name: skill for skill in library.chained}
    limit = library.config.limits.chain_depth
    try:
        order = list(TopologicalSorter({name: chained[name].spec.after for name in chained}).static_order())
    except CycleError:
        return
    depths: dict[str, int] = defaultdict(int)
    for skill in (chained[name] for name in order if name in chained):
        depth = depths[skill.name] = 1 + max(depths[source] for source in skill.spec.after)
        if depth > limit:
            message = f"this step is at depth {depth} and will not run; shorten the chain or raise chain_depth ({limit})"
            yield skill.settings_file.warning("chain-too-deep", message, ("after",))


def check_includes(library: Contents, problems: list[Diagnostic]) -> Iterator[Diagnostic]:
    """A skill whose included text is broken is broken too; otherwise it would run with part of its prompt."""
    paths = {problem.path for problem in problems if problem.severity == "error"}
    skills, names = library.skills_and_fragments, library.included_names
    broken = [skill for skill in skills if skill.name in names and not paths.isdisjoint(skill.paths)]
    users = defaultdict(list)
    for skill in skills if broken else ():
        for name in skill.references:
            users[name].append(skill)
    seen = set(broken)
    for needed in broken:
        for user in users[needed.name]:
            if user not in seen and paths.isdisjoint(user.paths):
                seen.add(user)
                broken.append(user)
                message = f"{needed.path} has errors; mend them first"
                yield at_reference(user, needed.name, "broken-include", message)


def at_reference(skill: Skill, name: str, code: str, message: str) -> Diagnostic:
    """An error at the place where the skill includes or names another's text."""
    if name in skill.spec.include:
        return skill.settings_file.problem(code, message, ("include",), name)
    return skill.document.problem(code, message, ("prompt",), name)
