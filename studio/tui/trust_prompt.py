"""Asks once before a workspace that someone else wrote may run its code or contact its addresses."""

import asyncio
from collections.abc import Callable

from textual.content import Content

from studio.authoring.trust import Capability, Trust
from studio.errors import InputError
from studio.library.library import Library
from studio.tui.base_app import BaseApp
from studio.tui.dialogs import question
from studio.tui.widgets import MUTED, join_lines, styled
from studio.workspace import Workspace

_HEADINGS = {
    "command": "Starts these commands",
    "address": "Sends to these addresses",
    "code": "Runs this code",
}
_TYPING_PAUSE = 0.4


async def ask_for_trust(app: BaseApp, trust: Trust, library: Library, workspace: Workspace) -> None:
    """Raises InputError unless everything that this version names is trusted, by now or after the question."""
    found = await asyncio.to_thread(trust.capabilities, library)
    if all(found.values()):
        return
    app.release_input()
    await app.typing_pause(_TYPING_PAUSE)
    body = _listing(found, workspace.secrets(library).redact)
    answers = {"y": "Trust and run", "n": "Run nothing"}
    if await question(app, "Trust this workspace?", body, answers, escape="run nothing") != "y":
        raise InputError("Nothing was run. Read skills/studio.toml and what it names, then try again.")
    trust.grant(found)


def _listing(found: dict[Capability, bool], redact: Callable[[str], str]) -> Content:
    """Nothing is cut short, and what has not been agreed to comes first under its heading."""
    lines = [
        styled("It would do the following, with your permissions. Your answer is kept until this changes.")
    ]
    for kind, heading in _HEADINGS.items():
        if items := sorted((item for item in found if item.kind == kind), key=found.__getitem__):
            lines.append(styled((f"\n{heading}", "bold $text-primary")))
        for item in items:
            is_new = any(found.values()) and not found[item]
            subject, detail = (" ".join(redact(text).split()) for text in (item.subject, item.detail))
            lines.append(
                styled(f"  {subject}", (f"  {detail}", MUTED), ("  new" * is_new, "bold $text-warning"))
            )
    return join_lines(lines)
