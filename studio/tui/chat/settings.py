"""Switching what the next turn runs with, without leaving the conversation."""

from collections.abc import Iterable

from studio.library.config import BUILT_IN_MODELS
from studio.library.json_schemas import as_text
from studio.runtime.context import preview_context, read_value
from studio.text import one_line
from studio.tui.desk import Desk
from studio.tui.dialogs import Choice, ask, pick
from studio.tui.hints import key_of


async def _choose(
    desk: Desk,
    option: str,
    title: str,
    described: Iterable[tuple[str, str]],
    unset: str,
    free_text: bool = False,
) -> None:
    choices: list[Choice[str | None]] = [Choice(name, name, one_line(about, 60)) for name, about in described]
    choices[:0] = [Choice(unset, None)] if unset else []
    current = getattr(desk.options, option) or choices[0].value
    if choice := await pick(desk.app, title, choices, current, free_text=free_text):
        desk.choose(**{option: choice.value})


async def agent(desk: Desk) -> None:
    agents = desk.chat_library().config.agents
    await _choose(desk, "agent", "Agent", ((name, one.prompt) for name, one in agents.items()), "")


async def channel(desk: Desk) -> None:
    channels = desk.chat_library().config.channels
    await _choose(
        desk, "channel", "Channel", ((name, one.prompt) for name, one in channels.items()), "No channel"
    )


async def sender(desk: Desk) -> None:
    library = desk.chat_library()
    named = {name: "" for skill in library.skills.values() for name in skill.spec.sender}
    named |= {
        name: as_text(one.context) if one.context else "" for name, one in library.config.senders.items()
    }
    await _choose(desk, "sender", "Sender", named.items(), "Anyone", free_text=True)


async def hint(desk: Desk) -> None:
    skills = [skill for skill in desk.chat_library().skills.values() if skill.spec.routing != "never"]
    await _choose(desk, "hint", "Hint", ((one.name, one.spec.description) for one in skills), "No hint")


async def mode(desk: Desk) -> None:
    modes = {"multi": "compatible skills compose", "single": "only the best skill"}
    await _choose(desk, "mode", "Mode", modes.items(), "The agent's")


def model_choices(desk: Desk) -> list[Choice[str]]:
    models = BUILT_IN_MODELS | desk.chat_library().config.models
    return [Choice(name, name, one_line(about, 60)) for name, about in models.items()]


async def model(desk: Desk) -> None:
    models = [(one.value, one.help) for one in model_choices(desk)]
    await _choose(desk, "llm", "Model for every step", models, "As configured", free_text=True)


async def context(desk: Desk) -> None:
    values = preview_context(desk.chat_library().config, desk.options, desk.session)
    choices = [
        Choice(
            one.key,
            one.key,
            one_line(f"{one.source}: {as_text(one.value)}" if one.present else "no value", 60),
        )
        for one in values
    ]
    if (choice := await pick(desk.app, "Context", choices, free_text=True)) is None:
        return
    key, supplied = choice.value, dict(desk.options.context)
    advice = "Text or JSON. null means that it has no value; empty leaves it to its provider."
    typed = await ask(desk.app, key, as_text(supplied.pop(key)) if key in supplied else "", advice)
    if typed is not None:
        desk.choose(context=supplied | ({key: read_value(key, typed)} if typed.strip() else {}))


async def version(desk: Desk) -> None:
    if not desk.published and not desk.workspace.releases.current():
        desk.notify(f"Nothing is published yet. {key_of(desk, 'publish')} publishes the draft.", "warning")
        return
    desk.use_published(not desk.published)
    desk.notify(f"The chat now runs the {'published release' if desk.published else 'draft'}.")


def new_session(desk: Desk) -> None:
    desk.switch_session(desk.workspace.session())


async def switch(desk: Desk) -> None:
    options, config = desk.options, desk.chat_library().config
    choices = [
        Choice("Agent", agent, options.agent or config.agent_name(None)),
        Choice("Channel", channel, options.channel or "none"),
        Choice("Sender", sender, options.sender or "anyone"),
        Choice("Context", context, ", ".join(options.context) or "from its providers"),
        Choice("Hint", hint, options.hint or "none"),
        Choice("Mode", mode, options.mode or "the agent's"),
        Choice("Model", model, options.llm or "as configured"),
        Choice("Version", version, "published" if desk.published else "draft"),
    ]
    if choice := await pick(desk.app, "Switch", choices):
        await choice.value(desk)
