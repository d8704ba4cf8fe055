"""Skill Studio's engine as a library. Names load on first use, so that the command line starts fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from studio import events as events
    from studio.conversation import Conversation as Conversation
    from studio.debug.breakpoints import Breakpoints as Breakpoints
    from studio.debug.debugger import Debugger as Debugger
    from studio.errors import (
        InputError as InputError,
        StoreError as StoreError,
        StudioError as StudioError,
        ToolError as ToolError,
    )
    from studio.events import Event as Event, Options as Options
    from studio.messages import Attachment as Attachment, Message as Message
    from studio.runtime.hooks import Hooks as Hooks
    from studio.runtime.preview import Preview as Preview
    from studio.runtime.supervisor import Supervisor as Supervisor
    from studio.runtime.turn import Turn as Turn
    from studio.sessions.sql.store import Store as Store
    from studio.staff_queue import Queue as Queue
    from studio.telemetry.tracing import Tracing as Tracing
    from studio.tools.protocol import ToolContext as ToolContext
    from studio.workspace import Workspace as Workspace

_HOMES = {
    "Attachment": "messages",
    "Breakpoints": "debug.breakpoints",
    "Conversation": "conversation",
    "Debugger": "debug.debugger",
    "Hooks": "runtime.hooks",
    "Event": "events",
    "InputError": "errors",
    "Message": "messages",
    "Options": "events",
    "Preview": "runtime.preview",
    "Queue": "staff_queue",
    "Store": "sessions.sql.store",
    "StoreError": "errors",
    "StudioError": "errors",
    "Supervisor": "runtime.supervisor",
    "ToolContext": "tools.protocol",
    "ToolError": "errors",
    "Tracing": "telemetry.tracing",
    "Turn": "runtime.turn",
    "Workspace": "workspace",
}

__all__ = sorted([*_HOMES, "events"])

if not TYPE_CHECKING:  # A type checker would take any misspelt name for one of these.

    def __getattr__(name: str) -> Any:
        if name == "events":
            return import_module("studio.events")
        if name not in _HOMES:
            raise AttributeError(f"module 'studio' has no attribute {name!r}")
        return getattr(import_module(f"studio.{_HOMES[name]}"), name)
