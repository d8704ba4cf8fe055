"""Pausing and stepping. One debugger watches one turn at a time, and keeps its breakpoints between turns."""

import asyncio
from typing import Literal

from studio import events as ev
from studio.debug.breakpoints import Breakpoints
from studio.debug.pause import Pause
from studio.debug.pausing_hooks import PausingHooks
from studio.library.library import Library
from studio.library.skill import Skill
from studio.routing.preconditions import failed_precondition
from studio.routing.route import Query

Pace = Literal["continue", "next", "into"]
"""Run to a breakpoint; to the next chain step; or to the next model or tool call."""


class Debugger(PausingHooks):
    """Give it to `Turn.watch`. At each Paused event, read or edit `pause`, then `resume` or cancel the turn."""

    def __init__(self, breakpoints: Breakpoints | None = None) -> None:
        super().__init__()
        self.breakpoints = Breakpoints() if breakpoints is None else breakpoints
        self.pace: Pace = "continue"
        self.pause: Pause | None = None
        self._resumed = asyncio.Event()

    def wants(self, spot: ev.PausePoint, skills: tuple[str, ...], will_run: bool) -> bool:
        if self.breakpoints.hit(spot, skills):
            return True
        return will_run and (self.pace == "into" or (self.pace == "next" and spot.point == "step"))

    async def hold(self, pause: Pause) -> None:
        self.pause, self._resumed = pause, asyncio.Event()
        pause.emit(ev.Paused(spot=pause.spot))
        try:
            await self._resumed.wait()
        finally:
            self.pause = None
            pause.emit(ev.Resumed())

    def clear(self) -> None:
        self.breakpoints.clear()
        self.pace = "continue"

    def resume(self, pace: Pace = "continue") -> None:
        if self.pause:
            self.pause.open = False
        self.pace, self.pause = pace, None
        self._resumed.set()


def eligible_first(library: Library, agent: str, sender: str | None) -> list[Skill]:
    """The valid skills, beginning with those that this agent and sender can reach."""
    query = Query("", agent, sender=sender, context=library.config.context)
    return sorted(
        library.skills.values(), key=lambda skill: bool(failed_precondition(skill, query, library.config))
    )
