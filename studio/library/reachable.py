"""Following the edges of a graph that may have cycles, such as includes or chains."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def reachable(starts: Iterable[Node], neighbours: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """The starts, then all that they lead to, each once and the nearest first."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for node in found:
        for other in neighbours(node):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found
