"""The ways on for an author who has no model."""

from studio.authoring.editing.declarations import PROVIDER
from studio.text import one_line
from studio.tui.chat.advice import missing_models
from studio.tui.dialogs import question
from studio.tui.sessions.fork_commands import run_again
from studio.tui.skills.actions import declare
from studio.tui.state import AppState
from studio.tui.widgets import Line, hanging, muted

_WAYS = {
    "d": ("Download", "a small model that runs on this machine, with no account"),
    "p": ("Add a provider", "a model server, by its address"),
    "r": ("Use dry-run", "routes, prompts and chains work, and no model is called"),
}


async def get_model(state: AppState) -> None:
    """If the selected turn failed for want of a model, it then runs again."""
    state.require_idle()
    missing = missing_models(state.trace) if state.trace else []
    body: list[Line] = [hanging(f"{label:<16}", muted(help)) for label, help in _WAYS.values()]
    body.append("\nOr put a provider's API key in .env, in the workspace's folder.")
    body += [
        muted(one_line(f"{item.model}: {item.reason}"))
        for item in missing
        if not item.model.startswith("local/")
    ]
    answer = await question(state.app, "Get a model", body, {key: way[0] for key, way in _WAYS.items()})
    if answer == "p":
        await declare(state, PROVIDER)
    elif answer == "r":
        state.choose(llm="dry-run")
    elif answer == "d":
        state.supervisor.declined.clear()
        if not any(item.model.startswith("local/") for item in missing):
            state.choose(llm="local")
        if not missing:
            state.notify("If the model is not here yet, your next message asks to download it.")
    if missing and answer in ("d", "r"):
        await run_again(state)
