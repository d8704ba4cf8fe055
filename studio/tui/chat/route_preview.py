"""The route of what is being typed. It never calls a model, and typing never waits for it."""

import asyncio
from contextlib import ExitStack
from typing import TYPE_CHECKING

from textual.content import Content
from textual.timer import Timer
from textual.widgets import Static

from studio.errors import StudioError, describe
from studio.library.library import Library
from studio.library.skill_md.invocation import completions
from studio.system.progress import watch_encoder
from studio.text import format_route, join_present, one_line, printable
from studio.tui.coalescing_worker import CoalescingWorker
from studio.tui.key_hints import key_of
from studio.tui.state import AppState
from studio.tui.widgets import MUTED, muted, styled

if TYPE_CHECKING:
    from studio import Preview

_PROGRESS_SECONDS = 3
"""How long a line of the encoder's progress stays if nothing replaces it."""
_COMPLETIONS = 12
_IDLE = muted("The route shows here as you type.")


def _completions(typed: str, library: Library) -> Content | None:
    """The skills that an unfinished `/name` could call, and what the first is for."""
    skills = completions(typed, library.skills.values())
    if not skills or typed[1:] in library.skills:
        return None
    first, others = skills[0], "".join(f"  /{skill.name}" for skill in skills[1:_COMPLETIONS])
    hint = first.front_matter.get("argument-hint", "")
    # YAML reads [file] as a list.
    hint = f"[{', '.join(map(str, hint))}]" if isinstance(hint, list) else str(hint)
    return styled(
        (one_line(f"/{first.name} {hint}"), "bold $text-primary"),
        (printable(others), MUTED),
        (f"\n  tab completes · {one_line(first.spec.description)}", MUTED),
    )


class RoutePreview(Static):
    """Two lines under the chat input: the skills that the typed message would go to, and why."""

    DEFAULT_CSS = "RoutePreview { height: 2; text-wrap: nowrap; text-overflow: ellipsis; }"

    def __init__(self, state: AppState) -> None:
        super().__init__(_IDLE)
        self.state = state
        self.recompute = CoalescingWorker(self._show_route, state.spawn).request
        self._watch_encoding = ExitStack()
        self._restore: Timer | None = None

    def on_mount(self) -> None:
        for signal in (self.state.library_changed, self.state.settings_changed, self.state.session_changed):
            signal.subscribe(self, self.recompute)
        self._watch_encoding.enter_context(
            watch_encoder(lambda line: self.call_later(self._show_encoding, line))
        )

    def on_unmount(self) -> None:
        self._watch_encoding.close()

    def _show_encoding(self, line: str) -> None:
        self.update(muted(line), layout=False)
        if self._restore:
            self._restore.stop()
        self._restore = self.set_timer(_PROGRESS_SECONDS, self.recompute)

    async def _show_route(self) -> None:
        if (route := await self._route()) is not self.content:  # Each key in the editor asks.
            self.update(route, layout=False)
        self.state.preview_changed.publish(None)

    async def _route(self) -> Content:
        state, message = self.state, self.state.typed
        try:
            if message.startswith("/") and (offered := _completions(message, state.chat_library())):
                state.preview = None
                return offered
            state.preview = await asyncio.to_thread(self._preview, message) if message else None
            if state.preview:
                state.workspace.keep_warm(state.preview, state.session, state.chat_library())
        except (StudioError, OSError) as error:
            state.preview = None
            return styled(("✗ ", "$text-error"), one_line(describe(error)))
        return self._describe(state.preview) if state.preview else _IDLE

    def _preview(self, message: str) -> "Preview":
        state = self.state
        return state.workspace.preview(message, state.options, state.session, library=state.chat_library())

    def _describe(self, preview: "Preview") -> Content:
        route, library = preview.route, self.state.chat_library()
        agent, options = library.config.agents[preview.plan.agent], self.state.options
        conversation = self.state.session.next_state(options.sender)
        if conversation.handed_off:
            return styled(
                ("→ ", MUTED),
                ("staff", "bold $text-primary"),
                muted("\n  no model runs until they hand it back"),
            )
        asks_model = route.ambiguous and agent.router_llm
        leader = route.candidates[0] if route.candidates else None
        reason = "" if leader is None else leader.cause if route.skills else f"{leader.skill}: {leader.cause}"
        required = {key for name in route.skills for key in library.skills[name].spec.requires}
        samples = [
            f"{entry.key} from {entry.source}"
            for entry in preview.context
            if entry.key in required and entry.source in ("sample", "session")
        ]
        if (options.mode or agent.mode) == "discover" and preview.plan.offers_skills and route.tier != "hint":
            loaded = f"{format_route(route.skills)}, and what" if route.skills else "what"
            outcome = styled((f"{loaded} the model loads", "bold $text-primary"))
            why = join_present(" · ", *route.notes) or "discover mode: it reads the descriptions"
        else:
            skills = (format_route(route.skills), "bold $text-primary" if route.skills else "$text-warning")
            outcome = styled(
                skills, ("  in doubt: router_llm decides" if asks_model else "", "$text-warning")
            )
            why = join_present(" · ", reason, *samples, *route.notes)
        members = preview.plan.active
        kept = [item.skill for item in members if item.origin == "kept" and item.skill not in route.skills]
        also = f"  kept: {', '.join(kept)}" if kept else ""
        asked = [held.call.name for held in conversation.held if held.waits_for == "user"]
        if asked:
            why = join_present(" · ", f"a yes runs {', '.join(asked)}", why)
        has_advice = route.notes or (leader and leader.cause != leader.reason)
        more = f"  {key_of(self.state, 'routing.why')} says more" if has_advice else ""
        return styled(("→ ", MUTED), outcome, (also + more, MUTED), (f"\n  {one_line(why)}", MUTED))
