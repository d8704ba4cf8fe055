"""The details of one tool, server or API."""

import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from textual.content import Content

from studio.authoring.language.tool_signatures import Parameter, parameters_of, signature_of
from studio.errors import InputError
from studio.formatting import pretty_json
from studio.library.json_data.values import as_text
from studio.text import count, one_line
from studio.tui.tools.tool_list import server_state
from studio.tui.tools.view_model import ToolRow, ToolsViewModel
from studio.tui.widgets import MUTED, Line, Piece, hanging, mark, muted, styled

_SHOWN_CHARS, _SHOWN_NAMES, _SHOWN_LINES = 4000, 30, 200


def details(view_model: ToolsViewModel, item: ToolRow) -> Iterator[Line]:
    describe = {"server": _server, "api": _api}.get(item.kind, _tool)
    return describe(view_model, item)


def parameter_lines(parameters: Sequence[Parameter]) -> Iterator[Line]:
    width = min(max((len(parameter.name) for parameter in parameters), default=0), 24)
    for parameter in parameters:
        yield hanging(
            (f"{parameter.name:<{width}}  ", "bold"),
            (one_line(parameter.type, 80), "$text-accent"),
            ("" if parameter.required else ", optional", MUTED),
            (f"  {one_line(parameter.description)}", MUTED),
        )
    if not parameters:
        yield muted("none")


def _fact(label: str, *pieces: Piece) -> Line:
    return hanging(muted(f"{label:<10}"), *pieces)


def _press(key: str, effect: str) -> Content:
    return styled(("Press ", MUTED), (key, "$text-accent"), (f" to {effect}.", MUTED))


def _heading(text: str, note: Piece = "") -> Content:
    return styled((f"\n{text}  ", "bold $text-primary"), note)


def _names(names: Sequence[str], otherwise: str) -> Piece:
    more = f" and {len(names) - _SHOWN_NAMES:,} more" if len(names) > _SHOWN_NAMES else ""
    return ", ".join(names[:_SHOWN_NAMES]) + more if names else (otherwise, MUTED)


def _excerpt(value: Any) -> Content:
    text = pretty_json(as_text(value))
    return styled(
        text[:_SHOWN_CHARS], *(("…\n", _press("v", "see all of it")) if len(text) > _SHOWN_CHARS else ())
    )


def _tool(view_model: ToolsViewModel, item: ToolRow) -> Iterator[Line]:
    spec, declared = view_model.spec(item), view_model.tools.declared(item.name)
    written = signature_of(view_model.library, declared.handler)
    if description := (spec.description if spec else declared.description) or (
        written and written.description
    ):
        yield styled(description.strip()[:_SHOWN_CHARS], "\n")
    if problem := view_model.problem(item):
        yield styled((f"✗ {problem}\n", "$text-error"))
    if item.kind == "offer":
        yield muted(f"Server {item.server} offers it, but studio.toml does not list it. ") + _press(
            "a", "add it"
        )
    else:
        yield from _permissions(view_model, item)
    yield _heading("Parameters")
    if spec or written:
        yield from parameter_lines(parameters_of(spec) if spec else written.parameters if written else ())
    else:
        yield _press("l", "start its server and see them" if item.server else "load its handler and see them")
    if item.kind == "tool":
        yield from _answers(view_model, item.name)


def _permissions(view_model: ToolsViewModel, item: ToolRow) -> Iterator[Line]:
    entry, handler = view_model.entries[item.name], view_model.tools.declared(item.name).handler
    sources = {
        "python": f"Python, {handler or 'no handler'}",
        "fixed": "a fixed answer",
        "built-in": "built in",
    }
    source = sources.get(entry.source, f"MCP server {item.server}" if item.server else entry.source)
    api = view_model.config.api_of(item.name)
    if api and entry.source.startswith("openapi"):
        source = f"API {api}"
        with suppress(InputError):  # The problem is shown above.
            operation = view_model.library.operation(api, item.name)
            source += f", {operation.method} {operation.path}"
    yield _fact("Source", source)
    for argument, origin in view_model.tools.declared(item.name).fill.items():
        yield _fact("Fills", (argument, "bold"), f" from {origin}", ("  hidden from the model", MUTED))
    if entry.approval == "auto":
        yield _fact("Approval", "runs without asking")
    elif item.name in view_model.state.session.approved:
        yield _fact("Approval", "allowed for this session  ", _press("x", "be asked again"))
    else:
        yield _fact("Approval", "asks before each call")
    yield _fact("Agents", _names(entry.agents, "none permits it"))
    yield _fact("Skills", _names(entry.skills, "none gets it"))
    if entry.denied:
        yield _fact("Denied", _names(entry.denied, ""), ("  asked for, but not permitted", "$text-warning"))


def _answers(view_model: ToolsViewModel, name: str) -> Iterator[Line]:
    if name in (fixtures := view_model.state.session.fixtures):
        keep = "" if view_model.state.published else styled("  ", _press("k", "keep it as its returns"))
        yield _heading("◆ Fixture", styled(_press("x", "drop it"), keep))
        yield _excerpt(fixtures[name])
    elif view_model.tools.is_fixed(name):
        yield _heading("Returns")
        yield _excerpt(view_model.tools.declared(name).returns)
    if run := view_model.runs.get(name):
        glyph, style = mark(run.status)
        yield _heading("Run by hand", (f"{glyph} {run.status}", style))
        yield muted(f"with {one_line(run.call.arguments)}")
        yield _excerpt(run.result)


def _server(view_model: ToolsViewModel, item: ToolRow) -> Iterator[Line]:
    settings, server = view_model.config.mcp[item.name], view_model.server(item.name)
    problem = view_model.problem(item)
    hint = _press("l", "start it, and see what it offers") if server.state == "stopped" else ""
    yield _fact(
        "State", server_state(view_model, item.name), "  ", (problem, "$text-error") if problem else hint
    )
    command = settings.command[0] if len(settings.command) == 1 else shlex.join(settings.command)
    yield _fact(
        "Address" if settings.url else "Command", view_model.tools.secrets.redact(settings.url or command)
    )
    yield _fact("Keys", _names(settings.variables, "none is passed to it"))
    if settings.can_sign_in:
        yield _fact("OAuth", *_sign_in(view_model, item.name))
    offered = f" of {len(server.offered):,} offered" if server.offered else ""
    yield _fact("Tools", f"{count(len(settings.tools), 'tool')} listed{offered}")
    yield _heading("Log", ("newest first", MUTED))
    lines = server.log.lines[-_SHOWN_LINES:]
    for line in reversed(lines):
        when = time.strftime("%H:%M:%S", time.localtime(line.time))
        yield _fact(when, (f"· {line.text}", MUTED) if line.ours else line.text)
    if not lines:
        yield muted("empty")


def _sign_in(view_model: ToolsViewModel, server: str) -> list[Piece | Content]:
    if server in view_model.sign_in_pages:
        return [f"waiting for you to agree at {view_model.sign_in_pages[server]}"]
    state = view_model.sign_in_state(server)
    if state == "automatic":
        return ["with client credentials"]
    if state == "stored":
        return ["signed in  ", _press("i", "sign in again"), " ", _press("o", "sign out")]
    return [_press("i", "sign in, if it wants that")]


def _api(view_model: ToolsViewModel, item: ToolRow) -> Iterator[Line]:
    settings = view_model.config.openapi[item.name]
    if problem := view_model.problem(item):
        yield styled((f"✗ {problem}\n", "$text-error"))
    yield _fact("Address", view_model.tools.secrets.redact(settings.url) or ("none yet", MUTED))
    yield _fact("File", settings.spec_path)
    yield _fact("Keys", _names(settings.variables, "none is sent to it"))
    with suppress(InputError):
        endpoints = view_model.library.specs[item.name].endpoints
        listed = f"{count(len(settings.tools), 'tool')} listed of {count(len(endpoints), 'operation')}  "
        yield _fact("Tools", listed, "" if view_model.state.published else _press("a", "add more"))
        yield _heading("Operations")
        for name, endpoint in islice(endpoints.items(), _SHOWN_LINES):
            style = "bold" if name in settings.tools else MUTED
            yield hanging((f"{endpoint.method:<8}", "$text-accent"), f"{endpoint.path}  ", (name, style))
