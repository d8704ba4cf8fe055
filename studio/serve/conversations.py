"""Decides which stored conversation a request continues, and removes the expired ones."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from studio.errors import StoreError
from studio.messages import Message
from studio.serve.chat_request import ChatRequest
from studio.sessions.sql.matching import Ending, find_match, history_key
from studio.sessions.sql.store import Store, StoredConversation
from studio.sessions.sql.writer import UnknownConversationError

log = logging.getLogger("studio.serve")
_CACHED = 500


def _key(request: ChatRequest, *added: Message) -> bytes:
    return history_key(request.options.agent, request.options.sender, (*request.history, *added))


def ending_of(request: ChatRequest, reply: str, *, failed: bool) -> Ending:
    """How the client may go on. `reply` is what it was sent, which after a failure is usually nothing."""
    said = Message(role="user", content=request.message), Message(role="assistant", content=reply)
    return Ending(_key(request, *said), _key(request) if failed and request.history else None)


class Conversations:
    """A worker's view of the store. It caches recent conversations, so that a turn loads only what others added."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._cache: dict[str, StoredConversation] = {}

    @asynccontextmanager
    async def open(
        self, request: ChatRequest, history: Sequence[Message]
    ) -> AsyncIterator[tuple[StoredConversation, bool]]:
        """The conversation that the request continues, held for one turn, or else a new one with this history.

        Also whether the client sent its whole history. A part of one must never become a way to find it."""
        async with AsyncExitStack() as stack:
            found = None
            with suppress(UnknownConversationError):
                found = await self._continued(request, stack)
            if found is None:
                await stack.aclose()
            conversation = found or self.store.new(history)
            yield conversation, found is None or _key(request) in found.store.end_keys
        if conversation.turns and not conversation.store.failure:
            self._cache[conversation.id] = conversation
            if len(self._cache) > _CACHED:
                del self._cache[next(iter(self._cache))]

    async def _continued(self, request: ChatRequest, stack: AsyncExitStack) -> StoredConversation | None:
        if request.conversation:
            conversation = await self._hold(request.conversation, stack)
            last, options = conversation.latest and conversation.latest.started, request.options
            is_own = last and (last.agent, last.options.sender) == (options.agent, options.sender)
            return conversation if is_own else None
        key = _key(request)
        if request.history and (match := await self.store.database.run(lambda db: find_match(db, key))):
            conversation = await self._hold(match.id, stack)  # It may have gone on while this waited.
            if key in conversation.store.end_keys and match.is_safe(conversation):
                return conversation
        return None

    async def _hold(self, id: str, stack: AsyncExitStack) -> StoredConversation:
        conversation = self._cache.pop(id, None) or await self.store.load(id)
        await stack.enter_async_context(conversation.store.writing(conversation))
        return conversation

    async def keep_pruning(self, days: float) -> None:
        while True:
            try:
                if (file := self.store.database.file) is None or file.exists():
                    await self.store.prune(days)
            except StoreError as error:
                log.error("%s", error)
            await asyncio.sleep(min(max(days * 24 * 360, 0.5), 3600))  # A tenth of the time kept.
