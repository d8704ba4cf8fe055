"""Asking which column of a table to read."""

from studio.traffic.messages import Columns, UnclearColumnError
from studio.tui.dialogs import Choice, pick
from studio.tui.state import AppState


async def ask_column(state: AppState, unclear: UnclearColumnError, columns: Columns) -> Columns | None:
    choices = [Choice(name, name, sample) for name, sample in unclear.samples.items()]
    choice = await pick(state.app, unclear.question, choices)
    return unclear.answered(columns, choice.value) if choice else None
