"""Keeps a regenerated or repeated message from running a call with effects again.

Held calls run once through the queue instead, whose rows staff must be able to read and close."""

import asyncio
import json
import time
from base64 import urlsafe_b64encode
from collections import Counter
from typing import TYPE_CHECKING

from cryptography.fernet import Fernet
from sqlalchemy import bindparam, select

from studio import Hooks
from studio.sessions.sql.database import Database, upsert
from studio.sessions.sql.keys import hash_of
from studio.sessions.sql.tables import effects

if TYPE_CHECKING:
    from studio.runtime.executor import ToolInvocation

UNSTORED_SECONDS = 600
"""With no stored turn before it, a repeat cannot be told from a new conversation, so it counts only this long."""
_POLL_SECONDS = 0.1
_IS_CURRENT = effects.c.expires > bindparam("now")
_UNKNOWN = "error", "Error: this call was started before and did not finish, effect unknown."


class RepeatedCalls(Hooks):
    """Claims each call in the store before it runs, so that workers and replicas agree on who runs it."""

    def __init__(self, database: Database, place: bytes, seconds: float) -> None:
        """`place` is a hash of the message and what it follows. A call is remembered for `seconds`."""
        self._database, self._place, self._seconds = database, place, seconds
        self._seen = Counter[bytes]()
        self._claims: list[tuple[ToolInvocation, _Claim]] = []

    async def tool_starting(self, invocation: "ToolInvocation") -> None:
        call, executor = invocation.call, invocation.executor
        if invocation.source != "live" or not executor.specs[call.name].effects:
            return
        if invocation.decided:  # The queue lets a held call run once.
            return
        same = hash_of(self._place.hex(), *call.identity)
        self._seen[same] += 1  # A turn may mean to make one call twice.
        claim = _Claim(self._database, hash_of(same.hex(), self._seen[same]))
        earlier = await claim.take_or_wait(self._seconds, executor.ctx.limits.tool_timeout)
        if earlier is None:
            self._claims.append((invocation, claim))
        else:
            invocation.status = "ok" if earlier[0] == "ok" else "error"
            invocation.result, invocation.source = earlier[1], "recorded"

    async def after_tool(self, invocation: "ToolInvocation") -> None:
        for claimed, claim in [pair for pair in self._claims if pair[0] is invocation]:
            await claim.settle((claimed.status, claimed.result or ""))
            self._claims.remove((claimed, claim))

    async def close(self) -> None:
        """Settle the calls that the turn's end cut short, so that a repeat need not wait for them."""
        for invocation, claim in self._claims:
            await (claim.settle(_UNKNOWN) if invocation.started else claim.withdraw())


class _Claim:
    """One row of `effects`. The store may be one that keeps no messages, so only the same call can read it."""

    def __init__(self, database: Database, identity: bytes) -> None:
        self._database = database
        self._key = hash_of("key", identity.hex())
        self._is_this = effects.c.key == self._key
        self._cipher = Fernet(urlsafe_b64encode(hash_of("outcome", identity.hex())))

    async def take_or_wait(self, seconds: float, timeout: float) -> tuple[str, str] | None:
        """None if the call may run. Otherwise the status and result of the one that did."""
        while True:
            now = time.time()
            row: dict[str, object] = {
                "key": self._key,
                "outcome": None,
                "started": now,
                "expires": now + seconds,
            }
            claim = upsert(effects, self._database.is_sqlite, unless=_IS_CURRENT)
            if await self._database.execute(claim, row | {"now": now}):
                return None
            earlier = await self._database.run(
                lambda db: db.execute(select(effects).where(self._is_this)).first()
            )
            if earlier and earlier.outcome:
                status, result = json.loads(self._cipher.decrypt(earlier.outcome))
                return status, result
            if earlier and now > earlier.started + timeout:
                return _UNKNOWN
            await asyncio.sleep(_POLL_SECONDS)

    async def settle(self, outcome: tuple[str, str]) -> None:
        sealed = self._cipher.encrypt(json.dumps(outcome).encode())
        await self._database.execute(effects.update().where(self._is_this).values(outcome=sealed))

    async def withdraw(self) -> None:
        await self._database.execute(effects.delete().where(self._is_this))
