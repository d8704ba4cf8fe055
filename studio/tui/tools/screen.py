"""The Tools screen: see every tool, server and API, run a tool by hand or give it a fixture, and connect more."""

from collections.abc import Awaitable, Callable, Mapping

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import OptionList

from studio.authoring.editing.changes import listing_tool, returning
from studio.authoring.language.tool_signatures import signature_of
from studio.checks.tool_catalog import check_tool, is_listed, table_of
from studio.errors import InputError, describe
from studio.formatting import pretty_json
from studio.library.folder import CONFIG, HANDLERS
from studio.library.json_data.values import as_text
from studio.messages import ToolCall, ToolSpec
from studio.system.daemon_threads import in_background
from studio.text import count
from studio.trace import CallTrace
from studio.tui.dialogs import confirm, edit_text, show_text, wait_for
from studio.tui.editor.api import change_file
from studio.tui.page import Page
from studio.tui.state import AppState
from studio.tui.tools.apis import add_api, pick_operations
from studio.tui.tools.arguments import ArgumentsForm
from studio.tui.tools.details import details
from studio.tui.tools.tool_list import ToolList
from studio.tui.tools.view_model import ToolRow, ToolsViewModel
from studio.tui.widgets import MUTED, FittedText, Pane, bind, muted, retitle, styled


def _key(key: str, action: str, label: str, tooltip: str) -> Binding:
    return bind(f"tools.{action}", key, f"act('{action}')", label, tooltip, footer=True)


class ToolsScreen(Page):
    """The page with the list of tools and servers, and the details of the highlighted one."""

    DEFAULT_CSS = """
    ToolsScreen #details VerticalScroll { padding: 0 1; scrollbar-gutter: stable; }
    ToolsScreen ToolList > .option-list--option-highlighted { background: $primary 12%; }
    """
    BINDINGS = [
        _key("r", "run", "Run", "Run it with arguments of your own; Enter does too"),
        _key("f", "fixture", "Fixture", "Give it a fixed answer in the chat, until you drop it or quit"),
        _key("k", "keep", "Keep", "Write its fixture into studio.toml, as its `returns`"),
        _key("x", "undo", "Reset", "Drop its fixture, and its approval for this session"),
        _key("l", "load", "Load", "Load its handler, or start its server and list what that offers"),
        _key("s", "stop", "Stop", "Stop the server; its next use starts it again"),
        _key("a", "add", "Add", "List it under its server in studio.toml, or pick an API's operations"),
        _key("i", "login", "Sign in", "Sign in to the server with OAuth, in a browser"),
        _key("o", "logout", "Sign out", "Delete the server's tokens, and ask it to revoke them"),
        _key("n", "new_api", "New API", "Add an API from its OpenAPI file"),
        _key("v", "view", "View", "The whole schema and result, or the whole log"),
        _key("e", "edit", "Edit", "Open its handler or its settings in the editor"),
        bind("tools.back", "escape,alt+t", "close", "Back", "Back to the studio", footer=True),
    ]

    def __init__(self, state: AppState) -> None:
        super().__init__(state)
        self.view_model, self.list, self.about = ToolsViewModel(state), ToolList(), FittedText(id="about")
        self.view_model.load(state.chat_library())
        self._servers: object = None

    def compose_body(self) -> ComposeResult:
        with Horizontal():
            with Pane("Tools", id="tool-list"):
                yield self.list
            with Pane(id="details"), VerticalScroll():
                yield self.about

    def on_mount(self) -> None:
        self.state.library_changed.subscribe(self, lambda _: self.on_screen_resume())
        # A server prints and dies on its own, from another thread.
        self.set_interval(0.25, self._follow_servers)
        self._redraw()

    def _follow_servers(self) -> None:
        servers = map(self.view_model.server, self.view_model.config.mcp)
        now = [(server.state, server.log.lines[-1:]) for server in servers]
        if self.is_active and now != self._servers:
            self._servers = now
            self._redraw()

    def on_screen_resume(self) -> None:
        if self.is_active:
            self.state.spawn(self._reload(), self)

    async def _reload(self) -> None:
        if (library := await self.state.fresh_library()) is not self.view_model.library:
            self.view_model.load(library)
        self._redraw()

    def on_resize(self) -> None:
        self.query_one("#tool-list").styles.width = min(44, self.size.width * 2 // 5)
        self.call_after_refresh(self._redraw)

    def _redraw(self) -> None:
        view_model = self.view_model
        listed = sum(is_listed(entry, view_model.config) for entry in view_model.entries.values())
        facts = ["published" if self.state.published else "draft", count(listed, "tool")]
        facts += [count(len(view_model.config.mcp), "server")] if view_model.config.mcp else []
        facts += [count(len(view_model.config.openapi), "API")] if view_model.config.openapi else []
        broken = f"   ✗ {view_model.library.config_errors[0]}" if view_model.library.config_errors else ""
        summary = styled(
            ("Tools   ", "bold $text-primary"), muted(" · ".join(facts)), (broken, "$text-error")
        )
        self.summary.update(summary, layout=False)
        self.list.fill(view_model)
        self._describe()

    @on(OptionList.OptionHighlighted)
    def _describe(self) -> None:
        if (item := self.list.value) is None:
            return
        title = {"server": "Server ", "api": "API "}.get(item.kind, "") + item.name
        retitle(self.query_one("#details"), styled(title))
        self.about.show(details(self.view_model, item))
        self.refresh_bindings()

    def _actions(self, item: ToolRow) -> Mapping[str, Callable[[ToolRow], Awaitable[None]]]:
        actions = {"view": self._view, "edit": self._edit}
        is_draft = not self.state.published
        if is_draft:
            actions["new_api"] = self._new_api
        if item.kind == "offer":
            return actions | ({"add": self._add} if is_draft else {})
        if item.kind == "api":
            del actions["view"]
            return actions | ({"add": self._pick_operations} if is_draft else {})
        if item.kind == "server":
            actions["load"] = self._load
            if self.view_model.server(item.name).state in ("starting", "running"):
                actions["stop"] = self._stop
            sign_in = self.view_model.sign_in_state(item.name)
            if self.view_model.config.mcp[item.name].can_sign_in and sign_in != "automatic":
                actions["login"] = self._sign_in
            if sign_in == "stored":
                actions["logout"] = self._sign_out
            return actions
        actions |= {"run": self._run, "fixture": self._fixture}
        if item.server or self.view_model.entries[item.name].source == "python":
            actions["load"] = self._load
        if is_draft and item.name in self.state.session.fixtures:
            actions["keep"] = self._keep
        if item.name in (*self.state.session.fixtures, *self.state.session.approved):
            actions["undo"] = self._reset
        return actions

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "act" or bool(self.list.value and parameters[0] in self._actions(self.list.value))

    @on(OptionList.OptionSelected)
    def _selected(self) -> None:
        if item := self.list.value:
            self.action_act({"tool": "run", "server": "load", "api": "add", "offer": "view"}[item.kind])

    def action_act(self, name: str) -> None:
        async def act(action: Callable[[ToolRow], Awaitable[None]], item: ToolRow) -> None:
            try:
                await action(item)
            finally:
                if self.is_attached and self.app.is_running:
                    self._redraw()

        if (item := self.list.value) and (action := self._actions(item).get(name)):
            self.state.spawn(
                act(action, item),
                self,
                holds_input=name in ("run", "fixture", "new_api") or (name, item.kind) == ("add", "api"),
            )

    async def _load(self, item: ToolRow) -> None:
        view_model = self.view_model
        view_model.load(await self.state.trusted(view_model.library))  # Reads a newly set API key too.
        if item.kind == "tool" and not item.server:
            if problem := (await check_tool(view_model.entries[item.name], view_model.tools)).problem:
                view_model.problems[item] = problem
            return
        try:
            await view_model.tools.mcp.offered(str(item.server), fresh=True)
        except Exception as error:
            view_model.problems[item] = view_model.tools.secrets.redact(describe(error))

    async def _stop(self, item: ToolRow) -> None:
        await self.view_model.server(item.name).stop()

    async def _sign_in(self, item: ToolRow) -> None:
        view_model = self.view_model

        async def open_page(address: str) -> None:
            view_model.sign_in_pages[item.name] = address
            self._redraw()
            in_background(lambda: self.app.open_url(address))

        if item.name in view_model.sign_in_pages:
            return await open_page(view_model.sign_in_pages[item.name])
        view_model.load(await self.state.trusted(view_model.library))
        try:
            await view_model.tools.mcp.sign_in(item.name, open_page)
        finally:
            view_model.sign_in_pages.pop(item.name, None)
        return self.state.notify(f"Signed in to {item.name}.")

    async def _sign_out(self, item: ToolRow) -> None:
        revoked = await self.view_model.tools.mcp.sign_out(item.name)
        rest = "" if revoked else " It did not revoke the tokens; do that in its own settings."
        self.state.notify(f"Signed out of {item.name}.{rest}")

    async def _new_api(self, item: ToolRow) -> None:
        name = await add_api(self.state)
        if name:
            await self._pick_operations(ToolRow("api", name))

    async def _pick_operations(self, item: ToolRow) -> None:
        await pick_operations(self.state, item.name)
        await self._reload()

    async def _run(self, item: ToolRow) -> None:
        view_model, state, name = self.view_model, self.state, item.name
        if (last := view_model.runs.get(name)) and last.status == "running":
            raise InputError(f"{name} is still running.")
        await state.trusted(view_model.library)
        is_real = name not in state.session.fixtures and not view_model.tools.is_fixed(name)
        if is_real and "load" in self._actions(item):
            await self._load(item)
        if is_real and (problem := view_model.problem(item)):
            raise InputError(problem)
        spec = await self._spec(item)
        real = ("! This runs the real tool, with the chat's sender and context.", "$text-warning")
        consequence = styled(real if is_real and spec.effects else ("Nothing is changed by this.", MUTED))
        form = ArgumentsForm(spec, last.call.arguments if last else None, consequence)
        if arguments := await wait_for(state.app, form):
            await self._call(ToolCall(id="", name=name, arguments=arguments))

    async def _spec(self, item: ToolRow) -> ToolSpec:
        """It may load the workspace's code, but needs no backend that works."""
        tools = self.state.workspace.live_tools(self.view_model.library, None, [item.name])
        return self.view_model.spec(item) or await tools.describe(item.name)

    async def _call(self, call: ToolCall) -> None:
        view_model, state = self.view_model, self.state
        view_model.runs[call.name] = running = CallTrace(call, "running")
        state.app.release_input()
        self._redraw()
        try:
            view_model.runs[call.name] = await state.workspace.run_tool(
                call.name, call.arguments, state.options, state.session, library=view_model.library
            )
        except Exception as error:
            running.status, running.result = "error", view_model.tools.secrets.redact(describe(error))

    async def _fixture(self, item: ToolRow) -> None:
        fixtures, run = self.state.session.fixtures, self.view_model.runs.get(item.name)
        start = fixtures.get(item.name, run.result if run and run.status == "ok" else "")
        title = f"What {item.name} answers in the chat: text or JSON"
        if (text := await edit_text(self.state.app, title, as_text(start))) is not None:
            fixtures[item.name] = text.strip()
            self.state.settings_changed.publish(None)

    async def _keep(self, item: ToolRow) -> None:
        state, name, handled = self.state, item.name, None
        if handler := self.view_model.tools.declared(name).handler:
            body = (
                f"{name} will give this answer and no longer call {handler}. The function stays in its file."
            )
            if not await confirm(state.app, "Replace the handler?", body, "Replace"):
                return
            await state.trusted(self.view_model.library)
            handled = await self._spec(item)
        if change_file(state, CONFIG, returning(name, as_text(state.session.fixtures[name]), handled)):
            del state.session.fixtures[name]
            state.settings_changed.publish(None)
            await self._reload()
            state.notify(
                f"Saved as the `returns` of {name} in studio.toml. Releases will answer with it too."
            )

    async def _reset(self, item: ToolRow) -> None:
        self.state.session.fixtures.pop(item.name, None)
        self.state.session.approved.discard(item.name)
        self.state.settings_changed.publish(None)

    async def _add(self, item: ToolRow) -> None:
        if item.name in self.view_model.entries:
            raise InputError(f"There is already a tool named {item.name}.")
        if change_file(self.state, CONFIG, listing_tool(str(item.server), item.name)):
            await self._reload()
            self.state.notify(f"Added {item.name}. Next, put it in an agent's tools and in a skill's.")

    async def _view(self, item: ToolRow) -> None:
        if item.kind == "server":
            text = "\n".join(line.text for line in self.view_model.server(item.name).log.lines)
            return show_text(self.app, f"Log of {item.name}", text)
        spec, run = self.view_model.spec(item), self.view_model.runs.get(item.name)
        parts = {
            "Result": run and run.result,
            "Fixture": self.state.session.fixtures.get(item.name),
            "Returns": self.view_model.tools.declared(item.name).returns,
            "Description": spec and spec.description,
            "Schema": spec.parameters if spec else "Not known until it is loaded, with l.",
        }
        text = "\n\n".join(
            f"# {title}\n{pretty_json(as_text(part))}" for title, part in parts.items() if part
        )
        return show_text(self.app, item.name, text)

    async def _edit(self, item: ToolRow) -> None:
        draft, declared = self.state.library, self.view_model.tools.declared(item.name)
        key = ("mcp", item.server) if item.server else table_of(item.name)
        api = item.name if item.kind == "api" else self.view_model.config.api_of(item.name)
        if api and item.kind != "server":
            key = ("openapi", api)
        if item.kind == "tool" and (written := signature_of(draft, declared.handler)):
            self.state.open_file(HANDLERS, written.line)
        elif document := draft.parsed_files.get(CONFIG):
            self.state.open_file(CONFIG, *document.position(document.locate(key)[0]))
        else:
            self.state.open_file(CONFIG)
