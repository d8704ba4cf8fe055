"""The options that `route` and `run` share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from studio.cli.output import warn
from studio.cli.shell_completion import names_of
from studio.errors import InputError

if TYPE_CHECKING:
    from studio.events import Options
    from studio.library.library import Library
    from studio.sessions.session import Session
    from studio.workspace import Workspace

Command = TypeVar("Command", bound=Callable[..., None])


def stacked(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Several options as one decorator, in the order of the help."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


mode_option = click.option(
    "--mode", type=click.Choice(["multi", "single"]), help="Compose skills, or select one."
)
published_option = click.option("--published", is_flag=True, help="Use the published release, not the draft.")
turn_options = stacked(
    click.option(
        "--agent", shell_complete=names_of("agents"), help="The agent. Default: the first in studio.toml."
    ),
    click.option("--channel", shell_complete=names_of("channels"), help="A channel of studio.toml."),
    click.option("--sender", shell_complete=names_of("senders"), help="Who wrote the message."),
    click.option("--context", multiple=True, metavar="KEY=VALUE", help="A context value: text or JSON."),
    click.option(
        "--hint",
        metavar="SKILL",
        shell_complete=names_of("skills"),
        help="Select this skill if it is eligible.",
    ),
    mode_option,
    click.option(
        "--llm",
        metavar="MODEL",
        shell_complete=names_of("models"),
        help="Use this model, alias or chain for every step.",
    ),
    click.option(
        "--session",
        metavar="ID",
        shell_complete=names_of("sessions"),
        help="Continue this conversation, with its options.",
    ),
    published_option,
)


def open_turn(
    folder: Path, published: bool, session: str | None, context: tuple[str, ...], **chosen: str | None
) -> tuple["Workspace", "Options", "Session"]:
    from studio.events import Options
    from studio.workspace import Workspace

    workspace = Workspace(folder, published=published)
    conversation = workspace.session(session)
    last = conversation.latest.started.options if conversation.latest else Options()
    values = last.model_dump(exclude={"hint"}) | {
        key: value for key, value in chosen.items() if value is not None
    }
    kept = last.context if values["sender"] == last.sender else {}
    values["context"] = kept | dict(map(context_pair, context))
    warn_of_invalid(workspace.library())
    return workspace, Options.model_validate(values), conversation


def warn_of_invalid(library: "Library") -> None:
    """Otherwise a broken skill would look like one that merely did not match."""
    from studio.text import count

    if not library.config_errors and (invalid := len(library.entries) - len(library.skills)):
        warn(f"{count(invalid, 'invalid skill')} cannot be selected; `studio validate` says why")


def context_pair(text: str) -> tuple[str, Any]:
    from studio.runtime.context_values import read_value

    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--context takes KEY=VALUE, such as stay=B-1; got '{text}'")
    return key.strip(), read_value(key.strip(), value)
