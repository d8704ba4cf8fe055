"""Every skill's verdict on one message."""

import re

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from studio.library.cases import Case
from studio.library.skill import Skill
from studio.routing.route import Verdict
from studio.text import fold, format_route, join_present, one_line
from studio.tui.base_app import spawned
from studio.tui.dialogs import SearchDialog
from studio.tui.passing_dialog import PassingDialog
from studio.tui.routing.correction import correct
from studio.tui.routing.inspected_message import InspectedMessage, inspect_case, inspect_current
from studio.tui.state import AppState
from studio.tui.widgets import MUTED, bar, bind, fit, muted, styled

_TALLEST = 60
_BAR = 6
_VERDICT_STYLES = {
    "primary": ("✓", "primary", "$text-success"),
    "joined": ("+", "joined", "$text-success"),
    "lost": ("✗", "lost", "$text-warning"),
    "no_match": ("·", "no match", MUTED),
    "vetoed": ("✗", "vetoed", "$text-warning"),
    "ineligible": ("–", "ineligible", MUTED),
    "not_routed": ("–", "not routed", MUTED),
    "invalid": ("!", "invalid", "$text-error"),
}


async def show_why(state: AppState) -> None:
    state.app.push_screen(WhyView(state, await inspect_current(state)))


async def show_why_case(state: AppState, case: Case) -> None:
    state.app.push_screen(WhyView(state, await inspect_case(state, case)))


class WhyView(SearchDialog[None], PassingDialog):
    """Lists the verdicts. Enter opens the skill at the line that decided."""

    DEFAULT_CSS = """
    WhyView #heading { max-height: 5; margin-bottom: 1; }
    WhyView Rows { text-wrap: nowrap; text-overflow: ellipsis; }
    WhyView #detail {
        height: auto; min-height: 6; max-height: 9;
        border-top: solid $border-blurred; border-title-color: $text;
    }
    """
    BINDINGS = [bind("why.correct", "ctrl+g", "correct", "Should have gone here", "Teach it this message")]
    LISTED = 300
    NO_MATCH = "No skill to show."

    def __init__(self, state: AppState, inspected: InspectedMessage) -> None:
        keys = "↑↓ move · enter open · ctrl+g should have gone here · esc close"
        super().__init__(f"Why · {inspected.origin}", keys, "Type to filter the skills", large=True)
        self.state, self.inspected = state, inspected

    def compose_body(self) -> ComposeResult:
        yield Static(_heading(self.inspected), id="heading")
        yield from (self.input, self.list, Static(id="detail"))

    def on_mount(self) -> None:
        self.query_one(".dialog").styles.max_height = min(len(self.inspected.route.candidates) + 16, _TALLEST)

    def matches(self, typed: str) -> list[Verdict]:
        wanted = fold(typed)
        found = [verdict for verdict in self.inspected.route.candidates if wanted in fold(verdict.skill)]
        self._name_width = min(max((len(verdict.skill) for verdict in found), default=0), 28)
        return found

    def line(self, verdict: Verdict) -> Content:
        glyph, word, style = _VERDICT_STYLES[verdict.verdict]
        name, reason = fit(one_line(verdict.skill), self._name_width), muted(f"  {one_line(verdict.cause)}")
        score = verdict.score
        chart = "" if score is None else bar(round(score, 1), _BAR, track="─") + f" {score:.2f}"
        return styled((f"{glyph} ", style), name, (f"  {word:<10}  ", style), fit(chart, _BAR + 5), reason)

    def starts_at(self, verdict: Verdict) -> bool:
        return (
            verdict.skill in self.inspected.case.expect and verdict.skill not in self.inspected.route.skills
        )

    def preview(self, verdict: Verdict | None) -> None:
        detail = self.query_one("#detail", Static)
        detail.border_title = styled(f" {verdict.skill} " if verdict else "")
        detail.update(_detail(verdict, self.state.library.named.get(verdict.skill)) if verdict else "")

    def choose(self, verdict: Verdict) -> None:
        library = self.state.library
        if (skill := next((entry for entry in library.entries if entry.name == verdict.skill), None)) is None:
            self.state.notify(f"The draft has no skill named {verdict.skill} any more.", "warning")
        elif error := library.first_error(skill):
            self.state.open_file(error.path, error.line)
        else:
            self.state.open_file(skill.settings_file.path, self._deciding_line(skill, verdict))

    def _deciding_line(self, skill: Skill, verdict: Verdict) -> int:
        """The line of the key that an author would change to get another verdict."""
        keys = {
            "ineligible": [self._precondition_key(skill)],
            "vetoed": ["unless"],
            "not_routed": ["route", "after"],
        }.get(verdict.verdict, ["triggers"] if verdict.matched else ["examples", "triggers"])
        file = skill.settings_file
        return next((file.position(file.spans[key,].key_start)[0] for key in keys if (key,) in file.spans), 1)

    def _precondition_key(self, skill: Skill) -> str:
        """The key that would bar the skill from this message: audience, sender, or else requires."""
        config, case, spec = self.state.library.config, self.inspected.case, skill.spec
        if not spec.is_for(config.agent(case.agent).audience):
            return "audience"
        return "sender" if spec.sender and case.sender not in spec.sender else "requires"

    @spawned
    async def action_correct(self) -> None:
        """It stays open only to say why the message still goes elsewhere."""
        verdict = self.list.value
        corrected = await correct(self.state, self.inspected, verdict.skill) if verdict else None
        if corrected and verdict.skill in corrected.route.skills:
            self.dismiss()
        elif corrected:
            self.inspected = corrected
            self.query_one("#heading", Static).update(_heading(corrected))
            self.refill()


def _heading(inspected: InspectedMessage) -> Content:
    route, case = inspected.route, inspected.case
    facts = [
        route.skills and f"by {route.tier}",
        route.ambiguous and "in doubt",
        case.expect and f"expected {format_route(case.expect)}",
        *(
            f"{entry.key} from {entry.source}" if entry.present else f"no {entry.key}"
            for entry in inspected.context[:4]
        ),
    ]
    return styled(
        (f"“{one_line(case.message, 140)}”\n", "bold"),
        ("→ ", MUTED),
        (format_route(route.skills), "bold $text-primary" if route.skills else "$text-warning"),
        (f"  {join_present(' · ', *facts)}", MUTED),
        *((f"\n! {one_line(note)}", "$text-warning") for note in route.notes),
    )


def _nearest_label(text: str, skill: Skill | None) -> str:
    if skill and text in skill.spec.examples:
        return "nearest example"
    if skill and text in (skill.name, re.sub(r"[-_]+", " ", skill.name)):
        return "its name"
    return "its description" if skill and text in skill.spec.description else "nearest text"


def _detail(verdict: Verdict, skill: Skill | None) -> Content:
    facts = {
        "matched words": verdict.matched and f"“{verdict.matched}”",
        _nearest_label(verdict.example or "", skill): verdict.example and f"“{verdict.example}”",
        "words in common": ", ".join(verdict.words),
        "beaten by": verdict.beaten_by,
    }
    lines = [styled((f"\n{label:<17}", MUTED), one_line(text, 90)) for label, text in facts.items() if text]
    return styled(one_line(verdict.reason, 400), *lines)
