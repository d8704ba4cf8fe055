"""The questions that a running turn puts to the author."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from studio import Supervisor, formatting
from studio.events import Approval, ApprovalRequested
from studio.formatting import SCRIPT_WARNING
from studio.tui.base_app import BaseApp
from studio.tui.dialogs import question
from studio.tui.widgets import MUTED, styled

_APPROVALS: dict[str | None, Approval] = {"y": "once", "a": "session", "w": "wait"}
_TYPING_PAUSE = 1.0


class ScreenSupervisor(Supervisor):
    """Asks the author, in dialogs, to approve tool calls and downloads."""

    def __init__(self, app: BaseApp) -> None:
        super().__init__()
        self.app = app
        self._one_at_a_time = asyncio.Lock()
        self.declined: set[str] = set()
        """The models not to ask about again. It is kept here so that the author can take a refusal back."""

    @asynccontextmanager
    async def _turn_to_ask(self) -> AsyncIterator[None]:
        """Ask one question at a time, and only in a pause in typing."""
        async with self._one_at_a_time:
            await self.app.typing_pause(_TYPING_PAUSE)
            yield

    async def approve(self, request: ApprovalRequested) -> Approval:
        if request.command:
            body = styled((request.command, "bold"), (f"\n\n{SCRIPT_WARNING}", "$text-warning"))
            async with self._turn_to_ask():
                answers = {"y": "Run once", "n": "Refuse"}
                answer = await question(self.app, "Run this script?", body, answers, escape="refuse")
            return "once" if answer == "y" else "refuse"
        arguments = formatting.pretty_json(request.call.arguments or "{}")
        body = styled(
            (f"{request.step} wants to call ", MUTED),
            (request.call.name, "bold"),
            (" with no arguments.", MUTED) if arguments == "{}" else styled((" with\n\n", MUTED), arguments),
            (f"\n\n{request.reason}" if request.reason else "", "$text-warning"),
            (
                f"\n\nStaff must agree: ask_if {request.condition}" if request.condition else "",
                "$text-warning",
            ),
        )
        answers = {"y": "Once", "a": "For the session", "w": "Leave waiting", "n": "Refuse"}
        if request.condition:  # It asks each time.
            del answers["a"]
        async with self._turn_to_ask():
            answer = await question(self.app, "Approve this call?", body, answers, escape="refuse")
        return _APPROVALS.get(answer, "refuse")

    async def allow_download(self, model: str, size: int | None) -> bool | None:
        if model in self.declined:
            return None
        async with self._turn_to_ask():
            if await self.app.offer_download(model, size):
                return True
        self.declined.add(model)
        return None
