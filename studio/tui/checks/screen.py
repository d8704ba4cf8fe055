"""The Checks screen: run scenarios, compare variants, and open a failure where it can be mended."""

import asyncio
import time
from dataclasses import replace
from functools import partial

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.events import DescendantFocus
from textual.widgets import OptionList

from studio.checks.compare.scores import export
from studio.checks.scenarios.files import ScenarioFile, read_scenarios
from studio.checks.scenarios.freezing import freeze
from studio.checks.scenarios.outcomes import Outcome
from studio.checks.scenarios.reports import summary
from studio.checks.scenarios.suite import Source, Suite, forecast
from studio.errors import InputError
from studio.library.library import Library
from studio.tui.base_app import Work, spawned
from studio.tui.checks.compare_form import CompareForm
from studio.tui.checks.open_failure import open_in_chat, open_in_editor
from studio.tui.checks.replies import replies_dialog, side_by_side
from studio.tui.checks.scenario_details import hanging_lines, overview, scenario_details, under_way
from studio.tui.checks.scenario_list import ScenarioList, Selection
from studio.tui.checks.score_table import ScoreTable
from studio.tui.dialogs import Choice, ask, confirm, pick_if_several, typed_path, wait_for
from studio.tui.key_hints import key_of
from studio.tui.page import Page
from studio.tui.state import AppState
from studio.tui.widgets import FittedText, Pane, bind, mark, muted, styled

_EMPTY = """\
There is no scenario yet.

Chat until the conversation shows something worth keeping, right or wrong, then choose Save as scenario \
({key}). It becomes a test in skills/checks/ that runs offline, here and with `studio test`."""
_ROWS_A_SECOND = 400
_REPLIES_SHOWN, _REPLY_CHARS = 10, 400
_ACTIVITIES: dict[Source, str] = {
    "recordings": "offline",
    "accept": "offline",
    "live": "live",
    "record": "recording",
}


class ChecksScreen(Page):
    """The page with the scenarios, their outcomes and the latest comparison."""

    # Not DEFAULT_CSS, which the sizes that the studio gives every Pane would override.
    CSS = """
    ChecksScreen #scenarios { width: 32%; max-width: 40; }
    ChecksScreen #outcome VerticalScroll { padding: 0 1; }
    ChecksScreen #scores { height: auto; display: none; }
    ChecksScreen Rows, ChecksScreen #scores Static { padding-left: 1; }
    ChecksScreen #scores Rows { height: auto; max-height: 35vh; }
    ChecksScreen ScenarioList > .option-list--option-highlighted { background: $primary 12%; }
    """
    BINDINGS = [
        bind("checks.test", "t", "test('recordings')", "Test", "Run offline, on the recordings", footer=True),
        bind("checks.live", "l", "test('live')", "Live", "Run on real models", footer=True),
        bind("checks.record", "r", "test('record')", "Record", "Run live and keep the answers", footer=True),
        bind("checks.accept", "a", "test('accept')", "Accept", "Update the recorded requests, with no model"),
        bind(
            "checks.freeze", "f", "freeze", "Freeze", "Keep a simulated run as a scripted test", footer=True
        ),
        bind("checks.compare", "c", "compare", "Compare", "Across modes, models or releases", footer=True),
        bind("checks.open", "o", "open", "Open", "Open the failure in the chat; Enter does too", footer=True),
        bind("checks.debug", "d", "open(True)", "Debug", "Step through the failing turn", footer=True),
        bind("checks.edit", "e", "edit", "Edit", "Open the scenario in the editor", footer=True),
        bind("checks.replies", "v", "replies", "Replies", "Read the variants' replies side by side"),
        bind("checks.export", "x", "export", "Export", "Write the comparison as CSV or JSON"),
        bind("checks.stop", "escape", "stop", "Stop", "Stop, and keep the results so far", footer=True),
        bind("checks.back", "escape,f8", "close", "Back", "Back to the studio", footer=True),
    ]

    def __init__(self, state: AppState) -> None:
        super().__init__(state)
        self.list, self.details, self.scores = ScenarioList(), FittedText(), ScoreTable()
        self.files: list[ScenarioFile] = []
        self.outcomes: dict[str, Outcome] = {}
        self._pending: set[str] = set()
        self._talking: dict[str, Outcome] = {}
        """The simulated conversations that are under way."""
        self._was_talking = False
        self._activity = ""
        self._runs = 0
        """Shown from the second on, since a run may leave all else as it was."""
        self._live_on: Library | None = None
        """The draft that the latest results are from, if they cost something and so are worth keeping."""
        self._outdated, self._drawn_at = False, 0.0

    def compose_body(self) -> ComposeResult:
        with Horizontal():
            with Pane("Scenarios", id="scenarios"):
                yield self.list
            with Pane(id="outcome"), VerticalScroll():
                yield self.details
        yield self.scores

    def on_mount(self) -> None:
        self.set_interval(0.1, self._tick)

    def _tick(self) -> None:
        """A long list is redrawn less often during a run, which would otherwise spend its time being shown."""
        rest = len(self.files) / _ROWS_A_SECOND if self.job else 0
        if self._outdated and time.monotonic() - self._drawn_at >= rest:
            self._redraw()
        elif self._talking:
            self._show_details()

    def on_resize(self) -> None:
        self._outdated = True

    async def reload(self) -> None:
        """Read the scenarios again, and run them offline unless that would replace live results that still stand."""
        await self._read()
        if self.files and not self.job and self._live_on is not self.state.library:
            await self._test(self.files, "recordings")

    async def _read(self) -> None:
        draft = self.state.workspace.draft
        self.files = await asyncio.to_thread(lambda: read_scenarios(draft, draft.load()))
        self._redraw()
        self.refresh_bindings()

    async def _selected_files(self) -> Selection:
        """The selection as its files are now, since they may have been edited elsewhere."""
        selection = self.list.selection
        names = {file.name for file in selection.files}
        await self._read()
        return replace(selection, files=[file for file in self.files if file.name in names])

    def _redraw(self) -> None:
        self._outdated, self._drawn_at = False, time.monotonic()
        self.list.fill(self.files, self.outcomes, self._pending)
        self.scores.redraw()
        self._show_details()
        found = [self.outcomes[file.name] for file in self.files if file.name in self.outcomes]
        all_passed = all(outcome.is_fine for outcome in found)
        status = mark("running" if self.job else "ok" if all_passed else "failed")
        verdict = styled(status, f" {summary(found, len(self.files))}") if self.files else ""
        self.summary.update(
            styled(("Checks   ", "bold $text-primary"), verdict, muted(f"   {self._activity}"))
        )

    @on(OptionList.OptionHighlighted)
    @on(DescendantFocus)
    def _show_details(self) -> None:
        selection, replies = self.list.selection, []
        talking = next(
            (self._talking[file.name] for file in selection.files if file.name in self._talking), None
        )
        if self.scores.has_focus_within:
            failures = {outcome.file.name: outcome for outcome in self.scores.failures()}
            lost = overview([failure.file for failure in failures.values()], failures, every_failure=True)
            title, text = (
                ("What this row lost, and the replies", lost + "\n") if lost else ("The replies", lost)
            )
            replies = [partial(side_by_side, self.scores.replies()[:_REPLIES_SHOWN], _REPLY_CHARS)]
        elif talking:
            title, text = selection.title, under_way(talking)
            self.query_one("#outcome VerticalScroll").scroll_end(animate=False)
        elif selection.is_group:
            empty = styled(_EMPTY.format(key=key_of(self.state, "checks.save")))
            title, text = selection.title, overview(selection.files, self.outcomes) or empty
        else:
            [file] = selection.files
            title, text = selection.title, scenario_details(file, self.outcomes.get(file.name))
        if self._was_talking and not talking:
            self.query_one("#outcome VerticalScroll").scroll_home(animate=False)
        self._was_talking = bool(talking)
        self.query_one("#outcome").border_title = styled(title)
        self.details.show([*hanging_lines(text), *replies] if text else replies)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        match action:
            case "test" | "compare":
                return bool(self.files) and not self.job
            case "freeze":
                return any(file.scenario and file.scenario.user for file in self.files) and not self.job
            case "open" | "edit":
                return bool(self.files)
            case "export" | "replies":
                return self.scores.comparison is not None
        return super().check_action(action, parameters)

    @spawned
    async def action_test(self, source: Source) -> None:
        await self._test((await self._selected_files()).files, source)

    async def _test(self, files: list[ScenarioFile], source: Source) -> None:
        workspace = self.state.workspace
        # Offline too, handlers are loaded.
        await self.state.trusted(await asyncio.to_thread(workspace.library))
        is_live = source in ("live", "record")
        if is_live:
            text = await asyncio.to_thread(forecast, workspace, files)
            text += ".\nTheir recordings will be replaced." if source == "record" else "."
            title = "Record" if source == "record" else "Run live"
            if not await confirm(self.state.app, title, text, "Start"):
                return
        suite = await asyncio.to_thread(Suite, workspace, supervisor=self.state.supervisor, keep_events=True)

        def report(outcome: Outcome) -> None:
            self.outcomes[outcome.file.name], self._outdated = outcome, True
            self._pending.discard(outcome.file.name)
            self._talking.pop(outcome.file.name, None)

        def watch(outcome: Outcome) -> None:
            if is_live and outcome.file.scenario and outcome.file.scenario.user:
                self._talking[outcome.file.name] = outcome

        suite.on_start = watch
        self._pending = {file.name for file in files}
        for name in self._pending:
            self.outcomes.pop(name, None)
        self._live_on = self.state.library if source == "live" else None
        self._runs += 1
        again = f", run {self._runs}" if self._runs > 1 else ""
        await self._run(suite.test(files, report, source), _ACTIVITIES[source] + again)
        if is_live:
            self._activity, self._outdated = f"live: {suite.spending()}", True

    async def _run(self, work: Work, activity: str) -> None:
        self._activity, self._outdated = activity, True
        self.call_next(self._redraw)  # By then the job has begun.
        try:
            await self.run_job(work)
        finally:
            self._pending, self._talking, self._outdated = set(), {}, True

    @spawned
    async def action_compare(self) -> None:
        form = CompareForm(self.state, await self._selected_files())
        if (comparison := await wait_for(self.state.app, form)) is None:
            return
        for variant in {variant.release: variant for variant in comparison.variants}.values():
            await self.state.trusted(await asyncio.to_thread(variant.library, self.state.workspace))
        self.scores.comparison, self.scores.display, before = comparison, True, self._activity
        self.scores.take_focus()
        await self._run(comparison.run(lambda _: setattr(self, "_outdated", True)), "comparing")
        self._activity = before
        if not comparison.is_complete:
            self.state.notify(comparison.shortfall(), "warning")

    def action_replies(self) -> None:
        self.app.push_screen(replies_dialog(self.scores.replies()))

    @spawned
    async def action_export(self) -> None:
        comparison = self.scores.comparison
        app, title = self.state.app, "Export the comparison"
        name = await ask(app, title, "comparison.csv", "A .csv or .json file, in the workspace.")
        if not (comparison and name):
            return
        path = typed_path(self.state.workspace.root, name)
        if not path.exists() or await confirm(app, title, f"{name} exists.", "Replace"):
            await asyncio.to_thread(export, comparison, path)
            self.state.notify(f"Wrote {name}")

    def on_option_list_option_selected(self) -> None:
        self.action_open()

    @spawned
    async def action_open(self, debug: bool = False) -> None:
        found = (self.outcomes.get(file.name) for file in self.list.selection.files)
        failures = [outcome for outcome in found if outcome and outcome.status != "passed"]
        await open_in_chat(
            self.state, self.scores.failures() if self.scores.has_focus_within else failures, debug=debug
        )

    @spawned
    async def action_freeze(self) -> None:
        if self.scores.has_focus_within:
            outcomes = self.scores.failures()
        else:
            found = (self.outcomes.get(file.name) for file in self.list.selection.files)
            outcomes = [outcome for outcome in found if outcome]
        simulated = [item for item in outcomes if item.file.scenario and item.file.scenario.user]
        if not simulated:
            raise InputError("Move to a scenario with a simulated user that has run.")
        choices = [Choice(item.file.name, item, item.headline) for item in simulated]
        chosen = await pick_if_several(self.state.app, "Freeze which one?", choices)
        if chosen:
            path = await asyncio.to_thread(freeze, self.state.workspace, chosen.value)
            self.state.reload()
            await self._read()
            self.state.notify(f"Saved {path} with its recording. Check both for names.")

    def action_edit(self) -> None:
        selection = self.list.selection
        if selection.is_group:
            self.state.notify("Move to one scenario to edit it.")
        else:
            open_in_editor(self.state, selection.files[0], self.outcomes.get(selection.files[0].name))


async def open_checks(state: AppState) -> None:
    page = await ChecksScreen.open(state)
    await page.reload()
