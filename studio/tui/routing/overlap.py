"""The overlap report: the findings on the left, and the skills of the highlighted one on the right."""

import asyncio
import re
from collections.abc import Iterator
from functools import partial

from textual import on
from textual.content import Content
from textual.widgets import OptionList

from studio.authoring.lint.overlap import Competition, Loser, Overlap, find_overlap, stems_in
from studio.checks.routing.cases import workspace_cases
from studio.library.skill import Skill
from studio.text import count, one_line
from studio.tui.routing.report_dialog import ReportDialog
from studio.tui.state import AppState
from studio.tui.widgets import MUTED, Piece, Row, mark, muted, styled

_LISTED = 300
_EXAMPLES = 6
_SHORTEST_WORD = 4
_ALL_CLEAR = (
    "Nothing to mend. A skill would be listed if it competed with another, could never win or had no case."
)

Finding = Competition | Loser | Skill


class OverlapView(ReportDialog):
    """Compares the skills in the background, and again whenever they change."""

    DEFAULT_CSS = "OverlapView #summary { max-height: 2; } OverlapView #groups { margin-right: 2; }"

    def __init__(self, state: AppState) -> None:
        super().__init__(
            state, "Overlap", "↑↓ ←→ · enter edit the description · esc close", "Comparing the skills…"
        )

    def _compare(self) -> Overlap:
        workspace, library = self.state.workspace, self.state.runnable
        cases = workspace_cases(library, dict(workspace.draft.unsaved)).cases
        return find_overlap(workspace.router(library), cases)

    async def fill(self) -> None:
        report = await asyncio.to_thread(self._compare)
        status = "warning" if report.competing or report.never_win else "ok"
        basis = "" if report.by_meaning else "  compared by words alone"
        self.summary.update(styled(mark(status), (f" {report.summary}", "bold"), (basis, MUTED)))
        self.groups.show(self._rows(report))
        if self.groups.rows and not self.groups.highlighted:
            self.groups.highlighted = 1
        self._show_details()

    def _rows(self, report: Overlap) -> Iterator[Row]:
        sections: dict[str, list[Competition] | list[Loser] | list[Skill]] = {
            "Compete": report.competing,
            "Can never win": report.never_win,
            "Have no case": report.without_cases,
        }
        for place, (title, found) in enumerate(item for item in sections.items() if item[1]):
            total = f"  {len(found):,}" + f", the first {_LISTED}" * (len(found) > _LISTED)
            yield Row(styled("\n" * bool(place), (title, "bold"), (total, MUTED)))
            yield from (
                Row(_label(item), partial(self.action_go, "details"), item) for item in found[:_LISTED]
            )

    @on(OptionList.OptionHighlighted, "#groups")
    def _show_details(self) -> None:
        finding = self.groups.value
        title, skills, advice = (
            _explained(finding) if finding else ("", [], "" if self.groups.rows else _ALL_CLEAR)
        )
        shared = (
            set.intersection(*(stems_in(_purpose(skill)) for skill in skills)) if len(skills) > 1 else set()
        )
        rows = [Row(_card(skill, shared), partial(self._edit, skill)) for skill in skills]
        self.details.border_title = styled(f" {title} " if title else "")
        self.details.show([*rows, Row(muted(advice))])
        self.details.highlighted = 0 if self.details.has_focus else None

    def _edit(self, skill: Skill) -> None:
        document = skill.settings_file if skill.spec.examples else skill.document
        start, _ = document.locate(("examples" if skill.spec.examples else "description",))
        self.state.open_file(document.path, *document.position(start))


def _label(finding: Finding) -> Content:
    if isinstance(finding, Competition):
        share = (f"{finding.similarity:>4.0%} ", "$text-warning")
        return styled(share, one_line(finding.first.name), (" ↔ ", MUTED), one_line(finding.second.name))
    if isinstance(finding, Loser):
        return styled("   ", mark("failed"), f" {one_line(finding.skill.name)}")
    return styled("   ", mark("waiting"), f" {one_line(finding.name)}")


def _explained(finding: Finding) -> tuple[str, list[Skill], str]:
    """A title, the skills concerned, and what to do."""
    if isinstance(finding, Loser):
        skills = [finding.skill, *filter(None, [finding.beaten_by])]
        return "It can never win", skills, f"{finding.reason[0].upper()}{finding.reason[1:]}."
    if isinstance(finding, Skill):
        advice = (
            "Nothing will show if an edit takes its requests away. Type one in the chat and choose "
            "“Should have gone to…”, or list some in its evals/evals.json."
        )
        return "No case expects it", [finding], advice
    advice = (
        "The two files are identical. Keep one, and link to it if several hosts need it."
        if finding.is_copy
        else "A request for one may go to the other. Say in each what sets it apart, or merge the two."
    )
    return f"{finding.similarity:.0%} alike", [finding.first, finding.second], advice


def _purpose(skill: Skill) -> str:
    examples = [f"“{one_line(text, 100)}”" for text in skill.spec.examples[:_EXAMPLES]]
    more = (
        [f"and {count(rest, 'more example')}"] if (rest := len(skill.spec.examples) - _EXAMPLES) > 0 else []
    )
    return "\n".join(filter(None, [one_line(skill.spec.description, 1100), *examples, *more]))


def _card(skill: Skill, shared: set[str]) -> Content:
    """Its name, place and purpose, with the words that both skills use picked out."""
    words: list[Piece] = [
        (word, "$text-warning") if len(word) >= _SHORTEST_WORD and stems_in(word) & shared else word
        for word in re.split(r"(\W+)", _purpose(skill))
    ]
    return styled((one_line(skill.name), "bold"), (f"\n{skill.path}\n", MUTED), *words, "\n")
