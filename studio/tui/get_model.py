"""The ways on for an author who has no model."""

from studio import formatting
from studio.authoring.editing.declarations import PROVIDER
from studio.text import one_line
from studio.tui.chat.advice import missing_models
from studio.tui.dialogs import question
from studio.tui.sessions.fork_commands import run_again
from studio.tui.skills.actions import declare
from studio.tui.state import AppState
from studio.tui.widgets import Line, hanging, muted, styled

_WAYS = {
    "d": ("Download", "a small model that runs on this machine, with no account"),
    "p": ("Add a provider", "a model server, by its address"),
    "r": ("Use dry-run", "routes, prompts and chains work, and no model is called"),
}
_KEY_ADVICE = "\nOr put a provider's API key in .env, in the workspace's folder."


def _described(keys: str) -> list[Line]:
    return [*(hanging(f"{_WAYS[key][0]:<16}", muted(_WAYS[key][1])) for key in keys), _KEY_ADVICE]


async def offer_download(state: AppState, model: str, size: int | None) -> bool:
    """Whether to download it. If the chat's step waits for it, another way can be taken once the turn ends."""
    large = formatting.size(size) if size else "of unknown size"
    about = f"It is {large}, comes from Hugging Face, and is downloaded once. "
    body: list[Line] = [
        styled((model, "bold"), f"\n\n{about}After that it runs on this machine, with no account.")
    ]
    answers = {"y": "Download"}
    trace = state.running_trace
    steps = trace.steps.values() if trace else ()
    if any(attempt.status == "running" for step in steps for attempt in step.attempts):
        body += ["", *_described("pr")]
        answers |= {key: _WAYS[key][0] for key in "pr"}
    elif trace and trace.route is None and not trace.judge.attempts:
        body.append(
            "\nThe router compares meanings with it. If you cancel, the message is routed by its words."
        )
    answer = await question(state.app, "Download a model?", body, answers | {"n": "Cancel"})
    if answer in _WAYS:
        state.spawn(_take(state, answer))
    return answer == "y"


async def get_model(state: AppState) -> None:
    """If the selected turn failed for want of a model, it then runs again."""
    state.require_idle()
    missing = missing_models(state.trace) if state.trace else []
    body = _described("dpr")
    body += [
        muted(one_line(f"{item.model}: {item.reason}"))
        for item in missing
        if not item.model.startswith("local/")
    ]
    answer = await question(state.app, "Get a model", body, {key: way[0] for key, way in _WAYS.items()})
    if answer:
        await _take(state, answer)


async def _take(state: AppState, way: str) -> None:
    await state.until_idle()
    missing = missing_models(state.trace) if state.trace else []
    if way == "p":
        if not await _add_provider(state):
            return
    elif way == "r":
        state.choose(llm="dry-run")
    else:
        state.supervisor.declined.clear()
        if not any(item.model.startswith("local/") for item in missing):
            state.choose(llm="local")
        if not missing:
            state.notify("If the model is not here yet, your next message asks to download it.")
    if missing:
        await run_again(state)


async def _add_provider(state: AppState) -> bool:
    """Whether the chat's agent now has another model. The chat then uses that one."""
    before = state.runnable.config.agent(state.options.agent).llm
    await declare(state, PROVIDER)
    await state.caught_up()
    if state.published or state.runnable.config.agent(state.options.agent).llm == before:
        return False
    state.choose(llm=None)
    return True
