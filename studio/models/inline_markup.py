"""Separates a model's reply from the thinking and tool calls that it wrote into the same text."""

import re
from collections.abc import Mapping

from studio.errors import ModelError
from studio.messages import ToolSpec
from studio.models.protocol import Delta
from studio.models.text_tool_calls import (
    CALL_MARKERS,
    UNREADABLE_CALL,
    TextCall,
    read_bare_calls,
    read_marked_calls,
)

_THINKING_TAGS = {
    **{f"<{tag}>": f"</{tag}>" for tag in ("think", "thinking", "thought", "reasoning", "seed:think")},
    **{f"<{tag}>": f"</{tag}>" for tag in ("Think", "THINK", "Thinking", "THINKING", "Thought")},
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|end|>",
}
_LONE_CLOSING_TAGS = ("</think>", "</thinking>", "</seed:think>", "[/THINK]", "◁/think▷")
"""Some chat templates put the opening tag in the prompt, so the answer has only the closing one."""
_CONTROL_TOKENS = (
    *("<|start|>assistant", "<|channel|>final<|message|>", "<|return|>"),
    *("<|START_RESPONSE|>", "<|END_RESPONSE|>", "<|begin_of_solution|>", "<|end_of_solution|>"),
)
_MARKERS = (*_THINKING_TAGS, *_LONE_CLOSING_TAGS, *_CONTROL_TOKENS, *CALL_MARKERS)
_MARKER = re.compile("|".join(map(re.escape, _MARKERS)))
_PARTIAL_MARKERS = {marker[:end] for marker in _MARKERS for end in range(1, len(marker))}
_MARKER_START = re.compile(r"[<\[◁]")
_LONGEST_MARKER = max(map(len, _MARKERS))
_FINAL_CALL = re.compile(r'^\{\s*"name":\s*"[\w.-]+",\s*"(arguments|parameters)":', re.MULTILINE)
"""The start of a call on a line of its own after prose. In a fence it would be an example."""
_BARE_CALL_WINDOW = 120
"""A call with no marker names its tool within this many characters."""


class InlineMarkupParser:
    """Takes an answer piece by piece, and holds back only what may yet turn out to be markup.

    Markup in a code span or fence, or after a quotation mark, is text that the model is quoting.
    """

    def __init__(self, tools: Mapping[str, ToolSpec], may_start_thinking: bool = False) -> None:
        """With `may_start_thinking`, nothing is shown before a closing tag or the end of the answer."""
        self.tools, self.may_start_thinking = tools, may_start_thinking
        self.text: list[str] = []
        self.calls: list[TextCall] = []
        self.lacked_opening_tag = False
        self._pending = ""
        self._closing_tag: str | None = None
        self._call_markup: list[str] = []
        self._shown = self._backticks = self._counted = 0
        self._has_thought = self._is_streaming = False

    def feed(self, piece: str) -> list[Delta]:
        if self._is_streaming and not self._pending and not _MARKER_START.search(piece):
            self.text.append(piece)
            self._shown += 1
            return [Delta(piece)]
        if self._call_markup:
            self._call_markup.append(piece)
            return []
        self._pending += piece
        deltas: list[Delta] = []
        while self._read_thinking(deltas) if self._closing_tag else self._read_text(deltas):
            pass
        if not self._holds_text():
            deltas += self._show()
        self._is_streaming = 0 < self._shown == len(self.text) and not (
            self._closing_tag or self._call_markup
        )
        return [delta for delta in deltas if delta.text]

    def finish(self) -> list[Delta]:
        """What was held back. Raises ModelError for a tool call that cannot be read."""
        if self._closing_tag:
            return [Delta(self._pending, thinking=True)] if self._pending else []
        self._add_text(self._pending)
        if markup := "".join(self._call_markup):
            self.calls = read_marked_calls(markup, self.tools)
            if markup.startswith("<tools>") and not self._are_meant_as_calls(markup):
                self.calls = []
                self._add_text(markup)
            # An empty list is no call.
            elif not self.calls and not re.fullmatch(r"\S+\s*\[\s*\]\s*\S*\s*", markup):
                if self._at_line_start():
                    raise ModelError(UNREADABLE_CALL)
                self._add_text(markup)
        elif self.tools and not self._shown and self._may_be_bare_call():
            self.calls = read_bare_calls("".join(self.text), self.tools)
            self.text = [] if self.calls else self.text
        elif self.tools and (last := _FINAL_CALL.search(text := "".join(self.text))):
            # The prose has been shown by now, and the call with it. The finished reply leaves the call out.
            is_fenced = text.count("```", 0, last.start()) % 2
            self.calls = [] if is_fenced else read_bare_calls(text[last.start() :], self.tools)
            self.text = [text[: last.start()]] if self.calls else self.text
        return self._show()

    def _are_meant_as_calls(self, markup: str) -> bool:
        """Some models wrap calls in the tag that listed their tools, but it is also an everyday XML element."""
        are_offered = all(name in self.tools for name, _ in self.calls)
        return bool(self.calls) and (are_offered or '"arguments"' in markup)

    def _read_thinking(self, deltas: list[Delta]) -> bool:
        assert self._closing_tag
        thought, tag, self._pending = self._pending.partition(self._closing_tag)
        if tag:
            self._closing_tag = None
        else:
            thought, self._pending = _split_before_partial_marker(thought, self._closing_tag)
        deltas.append(Delta(thought, thinking=True))
        return bool(tag)

    def _read_text(self, deltas: list[Delta]) -> bool:
        """Reads up to the next marker. False when more input is needed."""
        if not (found := _MARKER.search(self._pending)):
            text, self._pending = _split_before_partial_marker(self._pending)
            self._add_text(text)
            return False
        self._add_text(self._pending[: found.start()])
        marker, self._pending = found[0], self._pending[found.end() :]
        self._has_thought |= marker in _THINKING_TAGS
        if marker in _LONE_CLOSING_TAGS and not self._has_thought and not self._follows_quote():
            deltas.append(Delta("".join(self.text), thinking=True))
            self.text, self._shown, self._backticks, self._counted = [], 0, 0, 0
            self._has_thought = self.lacked_opening_tag = True
        elif self._follows_quote() or self._in_code():
            self._add_text(marker)
        elif marker in _THINKING_TAGS and self._at_line_start(or_after=".!?。！？"):
            self._closing_tag = _THINKING_TAGS[marker]
        elif marker in CALL_MARKERS and (self.tools or not self._has_words()):
            self._call_markup, self._pending = [marker + self._pending], ""
            return False
        elif marker not in _CONTROL_TOKENS and self._has_words():
            self._add_text(marker)
        return True

    def _add_text(self, text: str) -> None:
        if self._has_thought and not self.text:
            text = text.lstrip()
        if self.text and not self._has_words() and len(self.text) > self._shown:
            self.text[-1] += text
        elif text:
            self.text.append(text)

    def _show(self) -> list[Delta]:
        text, self._shown = "".join(self.text[self._shown :]), len(self.text)
        return [Delta(text)] if text else []

    def _holds_text(self) -> bool:
        if self._shown:
            return False
        is_undecided = self.may_start_thinking and not self._has_thought
        return is_undecided or not self._has_words() or (bool(self.tools) and self._may_be_bare_call())

    def _may_be_bare_call(self) -> bool:
        start = "".join(self.text[:_BARE_CALL_WINDOW]).lstrip()[:_BARE_CALL_WINDOW]
        if start.startswith(("{", "[", "`", "functools[")):
            return len(start) < _BARE_CALL_WINDOW or any(name in start for name in self.tools)
        return "functools[".startswith(start) or any(
            f"{name}(".startswith(start[: len(name) + 1]) for name in self.tools
        )

    def _has_words(self) -> bool:
        return bool(self.text) and not self.text[0].isspace()

    def _at_line_start(self, or_after: str = "") -> bool:
        """A tag in the middle of a sentence is being talked about."""
        return not self._has_words() or "".join(self.text[-8:]).rstrip(" \t").endswith(("\n", *or_after))

    def _follows_quote(self) -> bool:
        before = "".join(self.text[-2:])
        return bool(re.search(r"(^|[\s(])[`\"'“‘]\Z", before[-2:]))

    def _in_code(self) -> bool:
        self._backticks += sum(piece.count("`") for piece in self.text[self._counted :])
        self._counted = len(self.text) if self._has_words() else 0
        return self._backticks % 2 == 1


def _split_before_partial_marker(text: str, only: str | None = None) -> tuple[str, str]:
    for found in _MARKER_START.finditer(text, max(0, len(text) - _LONGEST_MARKER)):
        end = text[found.start() :]
        if only.startswith(end) if only else end in _PARTIAL_MARKERS:
            return text[: found.start()], end
    return text, ""
