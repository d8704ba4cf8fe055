"""Hooks that repeat a recorded turn's debugger edits, or keep its route, in a replay or a fork."""

from collections.abc import Container, Iterable, Iterator
from contextlib import suppress

from studio import events as ev
from studio.debug.pause import Pause
from studio.debug.pausing_hooks import PausingHooks
from studio.errors import InputError
from studio.trace import TurnTrace

_AUTHORED = ("route", "prompt", "model")


class RecordedEdits(PausingHooks):
    """Makes the debugger's edits of a recorded turn again, at the same places."""

    def __init__(self, edits: Iterable[ev.Edited]) -> None:
        super().__init__()
        # A recording holds only the attempt that answered, so there is no other to make fail.
        self._edits = [edit for edit in edits if edit.what != "fail"]

    def wants(self, spot: ev.PausePoint, skills: tuple[str, ...], will_run: bool) -> bool:
        return bool(self._at(spot))

    async def hold(self, pause: Pause) -> None:
        for edit in self._at(pause.spot):
            value = pause.value(edit.what, edit.step)
            if value and _applies(edit, value.read()):
                with suppress(InputError):
                    pause.edit(edit.what, edit.after, edit.step)

    def _at(self, spot: ev.PausePoint) -> list[ev.Edited]:
        place = (spot.point, spot.step, spot.index)
        return [edit for edit in self._edits if (edit.spot.point, edit.spot.step, edit.spot.index) == place]


def _applies(edit: ev.Edited, now: str) -> bool:
    """An edit must not hide a change in what the skills themselves now give. An output is edited only once."""
    if edit.what in _AUTHORED:
        return now == edit.before
    return edit.what != "output" or edit.spot.point == "failure" or now != edit.after


def edits_in_time(trace: TurnTrace, steps: Container[str]) -> Iterator[ev.Edited]:
    """The edits of these steps, with each output's last one made before any step that waits for it."""
    outputs: dict[str, ev.Edited] = {}
    for edit in trace.edits:
        if edit.step not in steps:
            continue
        if edit.what == "output":
            outputs[edit.step] = edit
        if edit.what != "output" or (edit.spot.point, edit.spot.step) == ("failure", edit.step):
            yield edit
    for name, edit in outputs.items():
        spots = [ev.PausePoint(point="step", step=step.name) for step in trace.followers(name)]
        if not trace.steps[name].stale:
            yield from (edit.changed(spot=spot) for spot in spots or [edit.spot])


class KeptRoute(PausingHooks):
    """Holds a fork from a later step to the route that led there, whatever the draft would choose."""

    def __init__(self, skills: tuple[str, ...]) -> None:
        super().__init__()
        self._route = ", ".join(skills)

    def wants(self, spot: ev.PausePoint, skills: tuple[str, ...], will_run: bool) -> bool:
        return spot.point == "route"

    async def hold(self, pause: Pause) -> None:
        if (value := pause.value("route")) and value.read() != self._route:
            pause.edit("route", self._route)
