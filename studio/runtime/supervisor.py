"""Whoever answers a turn's questions: a person at a screen or a terminal, or a policy."""

from studio.events import Approval, ApprovalRequested


class Supervisor:
    """The policy for a turn that nobody watches. Front ends that can ask a person subclass it."""

    def __init__(self, *, approve_all: bool = False, download: bool = True) -> None:
        self.approve_all = approve_all
        self.download = download

    async def approve(self, request: ApprovalRequested) -> Approval:
        return "once" if self.approve_all else "refuse"

    async def allow_download(self, model: str, size: int | None) -> bool | None:
        """False is a person's refusal, which is remembered. None refuses for this turn only."""
        return self.download or None


class Deputy(Supervisor):
    """Base of a supervisor that has its own rule for approvals, and leaves downloads to another."""

    def __init__(self, principal: Supervisor) -> None:
        super().__init__(download=principal.download)
        self.principal = principal

    async def allow_download(self, model: str, size: int | None) -> bool | None:
        return await self.principal.allow_download(model, size)
