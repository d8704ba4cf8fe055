"""Where turns pause."""

from dataclasses import dataclass, field

from studio import events as ev


@dataclass
class Breakpoints:
    """Where turns pause: before these skills and tools, after routing, or on any failure."""

    skills: set[str] = field(default_factory=set)
    tools: set[str] = field(default_factory=set)
    route: bool = False
    failure: bool = False

    def __bool__(self) -> bool:
        return bool(self.descriptions())

    def clear(self) -> None:
        self.skills, self.tools = set(), set()
        self.route = self.failure = False

    def descriptions(self) -> list[str]:
        return [
            *(["after routing"] if self.route else []),
            *(f"before {name}" for name in sorted(self.skills)),
            *(f"before calls to {name}" for name in sorted(self.tools)),
            *(["on any failure"] if self.failure else []),
        ]

    def hit(self, spot: ev.PausePoint, skills: tuple[str, ...]) -> bool:
        if spot.failure is not None:
            return self.failure
        if spot.point == "step":
            return not self.skills.isdisjoint(skills)
        return (spot.point == "route" and self.route) or (spot.point == "tool" and spot.tool in self.tools)
