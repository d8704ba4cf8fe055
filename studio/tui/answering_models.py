"""Which model would answer for an alias, given the keys and the downloads that this machine has."""

import asyncio
from typing import TYPE_CHECKING

from textual.signal import Signal

from studio import events as ev
from studio.errors import StudioError
from studio.library.config import Config
from studio.tui.coalescing_worker import CoalescingWorker

if TYPE_CHECKING:
    from studio.authoring.chains.planned import AnsweringModel
    from studio.tui.state import AppState

NO_MODEL = "no usable model"


class AnsweringModels:
    """Looks models up off the event loop, and publishes `changed` when it has news."""

    def __init__(self, state: "AppState") -> None:
        self._state = state
        self._known: dict[str, AnsweringModel | None] = {}
        self._wanted: set[str] = set()
        self._config: Config = state.runnable.config
        self._worker = CoalescingWorker(self._look_up, state.spawn)
        self.refresh = self._worker.request
        self.changed: Signal[None] = Signal(state.app, "answering_models_changed")
        state.library_changed.subscribe(state.main, self._on_library)
        state.settings_changed.subscribe(state.main, self.refresh)
        state.event_arrived.subscribe(state.main, self._on_event, immediate=True)

    def model_for(self, llm: str) -> str:
        """The model's name or `NO_MODEL`. Until that is known, it is `llm` itself."""
        if llm and llm not in self._wanted:
            self._wanted.add(llm)
            self.refresh()
        if llm not in self._known:
            return llm
        model = self._known[llm]
        return model.name if model else NO_MODEL

    def needs_download(self, llm: str) -> bool:
        model = self._known.get(llm)
        return model is not None and model.needs_download

    def _on_library(self, _: object) -> None:
        if self._state.runnable.config is not self._config:
            self._config = self._state.runnable.config
            self.refresh()

    def _on_event(self, event: ev.Event) -> None:
        if isinstance(event, ev.TurnFinished):  # It may have downloaded a model.
            self.refresh()

    async def _look_up(self) -> None:
        await self._state.app.started.wait()
        known = await asyncio.to_thread(self._find, list(self._wanted))
        if known != self._known:
            self._known = known
            self.changed.publish(None)

    def _find(self, llms: list[str]) -> dict[str, "AnsweringModel | None"]:
        from studio.authoring.chains.planned import answering_model

        try:
            library = self._state.chat_library()
            return {llm: answering_model(self._state.workspace, library, llm) for llm in llms}
        except (StudioError, OSError):  # A turn would report it.
            return {}
