"""The route of what is being typed. It never calls a model, and typing never waits for it."""

import asyncio

from textual.content import Content
from textual.widgets import Static

from studio.errors import StudioError, describe
from studio.runtime.deciding import Preview
from studio.text import one_line
from studio.tui.desk import Desk
from studio.tui.rounds import Rounds
from studio.tui.widgets import MUTED, styled

_IDLE = styled(("The route shows here as you type.", MUTED))


class RoutePreview(Static):
    DEFAULT_CSS = "RoutePreview { height: 2; text-wrap: nowrap; text-overflow: ellipsis; }"

    def __init__(self, desk: Desk) -> None:
        super().__init__(_IDLE)
        self.desk = desk
        self._rounds = Rounds(self._show_route, desk.spawn)

    def on_mount(self) -> None:
        for signal in (self.desk.library_changed, self.desk.settings_changed, self.desk.session_changed):
            signal.subscribe(self, self.recompute)

    def recompute(self, _: object = None) -> None:
        self._rounds.request()

    async def _show_route(self) -> None:
        self.update(await self._route(), layout=False)
        self.desk.preview_changed.publish(None)

    async def _route(self) -> Content:
        desk, message = self.desk, self.desk.typed
        try:
            desk.preview = await asyncio.to_thread(self._preview, message) if message else None
        except (StudioError, OSError) as error:
            desk.preview = None
            return styled(("✗ ", "$text-error"), one_line(describe(error)))
        return self._describe(desk.preview) if desk.preview else _IDLE

    def _preview(self, message: str) -> Preview:
        desk = self.desk
        return desk.workspace.preview(message, desk.options, desk.session, library=desk.chat_library())

    def _describe(self, preview: Preview) -> Content:
        route, library = preview.route, self.desk.chat_library()
        asks_model = route.ambiguous and library.config.agents[preview.plan.agent].router_llm
        leader = route.candidates[0] if route.candidates else None
        reason = (
            "" if leader is None else leader.reason if route.skills else f"{leader.skill}: {leader.reason}"
        )
        required = {key for name in route.skills for key in library.skills[name].spec.requires}
        stand_ins = [
            f"{one.key} from {one.source}"
            for one in preview.context
            if one.key in required and one.source in ("sample", "session")
        ]
        return styled(
            ("→ ", MUTED),
            (" + ".join(route.skills), "bold $text-primary")
            if route.skills
            else ("no skill", "$text-warning"),
            ("  in doubt: router_llm decides" if asks_model else "", "$text-warning"),
            (
                f"\n  {one_line(' · '.join(filter(None, [reason, *stand_ins, *route.notes])))}",
                MUTED,
            ),
        )
