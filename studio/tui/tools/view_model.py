"""What the Tools screen knows: one version's tools and servers, and what the author has tried here."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from studio.checks.tool_catalog import ToolInfo, catalog, known_spec
from studio.library.library import Library
from studio.messages import ToolSpec
from studio.trace import CallTrace
from studio.tui.state import AppState

if TYPE_CHECKING:
    from studio.tools.mcp.servers import Server


class ToolRow(NamedTuple):
    """An entry in the list of tools."""

    kind: Literal["tool", "server", "offer"]
    """An offer is a server's tool that studio.toml does not list."""
    name: str
    server: str | None = None


@dataclass
class ToolsViewModel:
    """The catalog of one version, with the results of manual runs and loads."""

    state: AppState
    runs: dict[str, CallTrace] = field(default_factory=dict)
    """Each tool's latest run by hand."""
    problems: dict[ToolRow, str] = field(default_factory=dict)
    """What went wrong when it was last loaded."""

    def load(self, library: Library) -> None:
        self.library, self.config = library, library.config
        self.tools = self.state.workspace.live_tools(library)
        self.entries: dict[str, ToolInfo] = {entry.name: entry for entry in catalog(library, self.tools)}
        self.problems.clear()

    def server(self, name: str) -> "Server":
        return self.tools.mcp.servers[name]

    def spec(self, item: ToolRow) -> ToolSpec | None:
        if item.kind == "offer":
            return self.server(str(item.server)).offered.get(item.name)
        return known_spec(self.entries[item.name], self.tools)

    def problem(self, item: ToolRow) -> str | None:
        if item.kind == "server":
            return self.server(item.name).problem or self.problems.get(item)
        if item.kind == "offer":
            return None
        offered = self.server(item.server).offered if item.server else {}
        if offered and item.name not in offered:
            return f"server {item.server} does not offer it"
        return self.problems.get(item) or self.entries[item.name].problem

    def groups(self) -> dict[str | ToolRow, list[ToolRow]]:
        """Tools under a heading, or under their server."""
        groups: dict[str | ToolRow, list[ToolRow]] = {"Python": [], "Fixed answers": []}
        groups |= {ToolRow("server", name, name): [] for name in self.config.mcp}
        groups["Built in"] = []
        headings = {"python": "Python", "fixed": "Fixed answers", "built-in": "Built in"}
        for name, entry in self.entries.items():
            server = self.config.server_of(name)
            heading = headings.get(entry.source, entry.source.capitalize())
            group = ToolRow("server", server, server) if server else heading
            groups.setdefault(group, []).append(ToolRow("tool", name, server))
        for server, settings in self.config.mcp.items():
            offers = (name for name in self.server(server).offered if name not in settings.tools)
            groups[ToolRow("server", server, server)] += [ToolRow("offer", name, server) for name in offers]
        return {group: items for group, items in groups.items() if items or isinstance(group, ToolRow)}
