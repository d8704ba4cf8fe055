"""Checks of the MCP servers and APIs in studio.toml, and of the arguments that it fills from context."""

from collections.abc import Iterator

from studio.errors import InputError
from studio.library.config import BUILT_IN_TOOLS
from studio.library.contents import Contents
from studio.library.diagnostics import Diagnostic
from studio.library.folder import CONFIG
from studio.library.server_tables import McpServer
from studio.library.tool_table import Tool


def check_tool_sources(library: Contents) -> Iterator[Diagnostic]:
    yield from _check_names(library)
    for name, server in library.config.mcp.items():
        yield from _check_server(library, name, server)
    for api in library.config.openapi:
        yield from _check_api(library, api)
    for name, tool in library.config.tools.items():
        yield from _check_fill(library, name, tool)


def _check_names(library: Contents) -> Iterator[Diagnostic]:
    config = library.config
    sources = dict.fromkeys(BUILT_IN_TOOLS, "the built-in tools")
    sources |= {name: f"[tools.{name}]" for name, tool in config.tools.items() if tool.handler}
    for table, servers in (("mcp", config.mcp), ("openapi", config.openapi)):
        for name, server in servers.items():
            source = f"[{table}.{name}]"
            for index, tool in enumerate(server.tools):
                if sources.setdefault(tool, source) != source:
                    message = f"tool '{tool}' comes from both {sources[tool]} and {source}; keep one"
                    key = (table, name, "tools", index)
                    yield library.parsed_files[CONFIG].problem("duplicate-name", message, key, tool)


def _check_server(library: Contents, name: str, server: McpServer) -> Iterator[Diagnostic]:
    file = library.parsed_files[CONFIG]
    if bool(server.command) == bool(server.url):
        yield file.problem("bad-value", f"server '{name}' needs either command or url", ("mcp", name))
    for idle in ("env",) if server.url else ("token_env", "headers_env", "oauth"):
        if getattr(server, idle):
            message = (
                f"{idle} does nothing here; a command takes env, and a url token_env, headers_env or oauth"
            )
            yield file.problem("bad-value", message, ("mcp", name, idle), at_key=True)
    if server.url and server.oauth and not server.can_sign_in:
        message = f"server '{name}' has both oauth and a token of its own; keep one"
        yield file.problem("bad-value", message, ("mcp", name, "oauth"), at_key=True)


def _check_api(library: Contents, api: str) -> Iterator[Diagnostic]:
    file, config = library.parsed_files[CONFIG], library.config
    if config.openapi[api].tools and not config.openapi[api].url:
        message = (
            f"API '{api}' has no address; add url = \"https://…\", since its file's servers are never used"
        )
        yield file.problem("bad-value", message, ("openapi", api, "url"))
    try:
        endpoints = library.specs[api].endpoints
    except InputError as error:
        yield file.problem("bad-value", str(error), ("openapi", api, "spec"))
        return
    for index, name in enumerate(config.openapi[api].tools):
        key = ("openapi", api, "tools", index)
        if name not in endpoints:
            yield file.unknown("operation", name, endpoints, key)
            continue
        try:
            arguments = library.operation(api, name).arguments
        except InputError as error:
            yield file.problem("bad-value", str(error), key)
            continue
        for filled in config.tools.get(name, Tool()).fill:
            if filled not in arguments:
                yield file.unknown("argument", filled, arguments, ("tools", name, "fill"))


def _check_fill(library: Contents, name: str, tool: Tool) -> Iterator[Diagnostic]:
    file, known = library.parsed_files[CONFIG], library.config.context_keys()
    if tool.fill and name in BUILT_IN_TOOLS and not name.startswith("nostr_") and not tool.is_own:
        yield file.problem(
            "bad-value", f"{name} has no argument to fill; remove fill", ("tools", name, "fill")
        )
    for argument, source in tool.fill.items():
        for key in source.split(".")[1:2]:
            if key not in known:
                remedy = f"declare [context.{key}] in studio.toml"
                yield file.unknown("context key", key, known, ("tools", name, "fill", argument), remedy)
