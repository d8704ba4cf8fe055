"""Asking for the arguments of a call that the author makes."""

import json
import re

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static, TextArea
from textual.widgets.text_area import Selection

from studio.authoring.language.tool_signatures import arguments_problem, parameters_of
from studio.messages import ToolSpec
from studio.tui.dialogs import Dialog
from studio.tui.tools.details import parameter_lines
from studio.tui.widgets import FittedText, TextBox, bind, styled

_BLANKS = {"integer": 0, "number": 0, "boolean": False, "list": [], "object": {}}
_FIRST_VALUE = re.compile(r'": ["\[{]?(.*?)["\]}]?,?$')
"""What is selected, for the author to type over: the value inside its quotes or brackets."""


def _blank(spec: ToolSpec) -> str:
    needed = {
        parameter.name: _BLANKS.get(parameter.type.split(" ")[0], "")
        for parameter in parameters_of(spec)
        if parameter.required
    }
    return json.dumps(needed, indent=2, ensure_ascii=False)


class ArgumentsForm(Dialog[str]):
    """It stays open until the arguments fit, so that nothing typed is lost."""

    DEFAULT_CSS = """
    ArgumentsForm .parameters { height: auto; max-height: 20vh; margin-bottom: 1; }
    ArgumentsForm TextArea, ArgumentsForm TextArea:focus { height: 6; padding: 0 1; background: $panel; }
    ArgumentsForm #outcome { margin-top: 1; max-height: 3; }
    """
    AUTO_FOCUS = "TextArea"
    BINDINGS = [bind("tools.arguments.run", "ctrl+s", "run", "Run", "Run with these arguments", footer=True)]

    def __init__(self, spec: ToolSpec, last: str | None, consequence: Content, verb: str = "Run") -> None:
        super().__init__(f"{verb} {spec.name}", f"ctrl+s {verb.lower()} · esc close")
        self.spec, self.text, self.consequence = spec, last or _blank(spec), consequence

    def compose_body(self) -> ComposeResult:
        if parameters := parameters_of(self.spec):
            yield VerticalScroll(FittedText(parameter_lines(parameters)), classes="parameters")
        area = TextBox(self.text)
        lines = area.text.split("\n")
        value = _FIRST_VALUE.search(lines[1]) if len(lines) > 1 else None
        if value:
            area.selection = Selection((1, value.start(1)), (1, value.end(1)))
        yield area
        yield Static(self.consequence, id="outcome")

    def action_run(self) -> None:
        text = self.query_one(TextArea).text.strip() or "{}"
        if problem := arguments_problem(text, self.spec):
            self.query_one("#outcome", Static).update(styled((f"✗ {problem}", "$text-error")))
        else:
            self.dismiss(text)
