"""What `studio doctor` finds, as the JSON that it prints."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from studio.cli.encoder import fetch_encoder
from studio.cli.output import say
from studio.events import ModelPreparing, Options
from studio.library.library import Library
from studio.models.base import Preparing
from studio.models.checkup import Checkup, chains_of
from studio.models.live import LiveModels
from studio.routing.encoder_files import EncoderFiles
from studio.runtime.deciding import check_request
from studio.text import count
from studio.tools.catalog import Entry, check_tools
from studio.wording import progress
from studio.workspace import Workspace

Finding = dict[str, Any]


async def examine(folder: Path, llm: str | None, *, call: bool, download: bool) -> Finding:
    async with Workspace(folder) as workspace:
        library = workspace.library()
        check_request(library, "doctor", Options(llm=llm))
        if download:
            fetch_encoder(library)
        models = LiveModels(library.config, workspace.keys(library), workspace.root)
        checkup = Checkup(models, _Progress(), download=download, call=call)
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


class _Progress:
    def __init__(self) -> None:
        self.shown: tuple[str, int] | None = None

    def __call__(self, state: Preparing) -> None:
        if (tenth := (state.activity, 10 * (state.done or 0) // (state.total or 1))) != self.shown:
            self.shown = tenth
            say((progress(ModelPreparing(step="", **asdict(state))), "dim"), err=True)
