"""The scenarios by family. Whatever is highlighted is what the screen's keys act on."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from textual.content import Content

from studio.checks.scenarios.files import ScenarioFile
from studio.checks.scenarios.outcomes import Outcome
from studio.text import one_line
from studio.tui.checks.scenario_details import mark_of
from studio.tui.widgets import Row, Rows, muted, spread, styled


@dataclass(frozen=True)
class Selection:
    """The scenario, or the group of them, that is highlighted."""

    title: str
    files: list[ScenarioFile]
    is_group: bool = True


@lru_cache(maxsize=16_384)
def _line(status: tuple[str, str], name: str, stage: str, width: int) -> Content:
    """The same object while nothing changes, since Textual keeps its measurements on it."""
    return spread(styled(" ", status, f" {name}"), (stage, status[1]), width)


class ScenarioList(Rows):
    """Each scenario with its latest outcome, under its family."""

    DEFAULT_CSS = "ScenarioList { text-wrap: nowrap; }"

    @property
    def selection(self) -> Selection:
        return self.value or Selection("All scenarios", [])

    def fill(self, files: list[ScenarioFile], outcomes: dict[str, Outcome], running: Collection[str]) -> None:
        width, rows = self.width, []

        def add_group(title: str, members: list[ScenarioFile]) -> None:
            passed = sum(file.name in outcomes and outcomes[file.name].status == "passed" for file in members)
            text = spread((one_line(title), "bold"), muted(f"{passed}/{len(members)}"), width)
            rows.append(Row(text, value=Selection(title, members)))

        if files:
            add_group("All scenarios", files)
        for family, group in groupby(sorted(files, key=lambda file: file.family), lambda file: file.family):
            add_group(family, members := [*group])
            for file in members:
                outcome = outcomes.get(file.name)
                stage = "" if not outcome or outcome.is_fine else outcome.stage or "error"
                status = mark_of(outcome, running=file.name in running)
                text = _line(status, file.name.removeprefix(f"{family}/"), stage, width)
                rows.append(Row(text, value=Selection(file.document.path, [file], is_group=False)))
        self.show(rows)
        if self.highlighted is None and rows:
            self.highlighted = 0
