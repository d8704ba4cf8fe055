"""Which models and tools of a workspace are usable, as the JSON that `studio doctor` prints."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from studio.library.library import Library
from studio.models.base import Preparing
from studio.models.checkup import Checkup, chains_of
from studio.models.live import LiveModels
from studio.routing.encoder_files import EncoderFiles
from studio.text import count
from studio.tools.catalog import Entry, check_tools
from studio.workspace import Workspace

Finding = dict[str, Any]


async def examine(
    workspace: Workspace, llm: str | None, show: Callable[[Preparing], None], *, call: bool, download: bool
) -> Finding:
    """This loads tools.py and starts the MCP servers, which stop when the workspace is closed."""
    library = workspace.library()
    models = LiveModels(library.config, workspace.keys(library), workspace.root)
    checkup = Checkup(models, show, download=download, call=call)
    chains = [await _chain(checkup, one) for one in ([llm] if llm else chains_of(library))]
    entries = await check_tools(library, workspace.live_tools(library))
    tools = [_finding(one.name, one.problem, one.source) | {"source": one.source} for one in entries]
    return {
        "ok": all(one["usable"] for one in (*chains, *tools)),
        "models": chains,
        "encoder": _encoder(library),
        "tools": tools,
        "mcp": [_server(name, entries) for name in library.config.mcp],
        "errors": sum(one.severity == "error" for one in library.diagnostics),
    }


def _finding(name: str, problem: str | None, otherwise: str) -> Finding:
    return {"name": name, "usable": problem is None, "detail": problem or otherwise}


async def _chain(checkup: Checkup, llm: str) -> Finding:
    members = await checkup.of_chain(llm)
    return {"llm": llm, "usable": any(one.usable for one in members), "members": [*map(asdict, members)]}


def _encoder(library: Library) -> Finding:
    files = EncoderFiles.of(library)
    problem = None if files.cached else f"{files.absence}; meanwhile examples are matched by their words"
    return _finding(files.name, problem, "on this machine")


def _server(name: str, entries: list[Entry]) -> Finding:
    served = [one for one in entries if one.source == f"mcp {name}"]
    if not served:
        return _finding(
            name, f"not started, as none of its tools is in use; list them in [mcp.{name}] tools", ""
        )
    working = sum(one.problem is None for one in served)
    return _finding(
        name, None if working else served[0].problem, f"running, with {count(working, 'usable tool')}"
    )
