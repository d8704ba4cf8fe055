"""A chain's graph laid out as a tree, and a step's span as a bar."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from studio.trace import StepTrace

_WIDEST_INDENT = 8


class Branch(NamedTuple):
    """A step with the tree lines that are drawn beside it."""

    step: StepTrace
    lead: str
    """The lines before the step's name."""
    under: str
    """The lines before a remark beneath it."""


def branches(steps: Iterable[StepTrace]) -> Iterator[Branch]:
    """Each step under its source. A join goes after its sources, under the step where they parted."""
    paths: dict[str, tuple[str, ...]] = {}
    children: dict[str | None, list[StepTrace]] = defaultdict(list)
    for step in steps:
        sources = [paths[name] for name in (step.node.after if step.node else ()) if name in paths]
        shared = tuple(names[0] for names in zip(*sources, strict=False) if len(set(names)) == 1)
        paths[step.name] = (*shared, step.name)
        children[shared[-1] if shared else None].append(step)
    stack = [Branch(step, "", "") for step in reversed(children[None])]
    while stack:
        step, lead, under = stack.pop()
        below = children[step.name]
        yield Branch(step, lead, under + ("│ " if below else "  "))
        stem = under[-_WIDEST_INDENT:]
        for child in reversed(below):
            is_last, is_join = child is below[-1], bool(child.node and len(child.node.after) > 1)
            corner = ("╘═" if is_last else "╞═") if is_join else ("╰ " if is_last else "├ ")
            stack.append(Branch(child, stem + corner, stem + ("  " if is_last else "│ ")))


def span(start: float, end: float, total: float, cells: int) -> str:
    """At least one cell, so that the shortest step still shows where it fell."""
    first = min(int(cells * start / total), cells - 1) if total else 0
    last = min(round(cells * end / total), cells) if total else 0
    return (" " * first + "━" * max(last - first, 1)).ljust(cells)
