"""Skill Studio's engine as a library. Names load on first use, so that the command line starts fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from studio.errors import StudioError
    from studio.events import Event, Options
    from studio.messages import Message
    from studio.runtime.supervisor import Supervisor
    from studio.runtime.turn import Turn
    from studio.tools.base import ToolContext
    from studio.workspace import Workspace

__all__ = ["Event", "Message", "Options", "StudioError", "Supervisor", "ToolContext", "Turn", "Workspace"]

_HOMES = {
    "Event": "events",
    "Message": "messages",
    "Options": "events",
    "StudioError": "errors",
    "Supervisor": "runtime.supervisor",
    "ToolContext": "tools.base",
    "Turn": "runtime.turn",
    "Workspace": "workspace",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'studio' has no attribute {name!r}")
    return getattr(import_module(f"studio.{_HOMES[name]}"), name)
