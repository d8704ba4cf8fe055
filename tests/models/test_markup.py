"""Thinking and tool calls written into the text, and calls streamed in odd ways."""

import json

import pytest
from hypothesis import given, strategies as st

from studio.errors import ModelError
from studio.messages import ToolSpec
from studio.models.stream_accumulator import StreamAccumulator

PROPERTIES = {"room": {"type": "string"}, "floor": {"type": "integer"}}
TOOLS = {"look": ToolSpec(name="look", parameters={"properties": PROPERTIES}), "ping": ToolSpec(name="ping")}
LOOK, PING = ("look", {"room": "12", "floor": 3}), ("ping", {})
ARGUMENTS = json.dumps(LOOK[1])
CALL = f'{{"name": "look", "arguments": {ARGUMENTS}}}'


def read(deltas, tools=TOOLS, **options):
    """The text shown, the thinking shown, the reply and the calls."""
    accumulator = StreamAccumulator(tools, **options)
    shown = [piece for delta in deltas for piece in accumulator.add(delta)] + accumulator.finish()
    message = accumulator.message("lab", set())
    assert len({call.id for call in message.tool_calls}) == len(message.tool_calls)
    text, thinking = ("".join(d.text for d in shown if d.thinking is kind) for kind in (False, True))
    return text, thinking, message.content, [(c.name, json.loads(c.arguments)) for c in message.tool_calls]


def in_every_size(text, **options):
    pieces = (
        [{"content": text[at : at + size]} for at in range(0, len(text), size)] for size in (1, 2, 5, 999)
    )
    first, *others = (read(deltas, **options) for deltas in pieces)
    assert others == [first] * 3
    return first


@pytest.mark.parametrize(
    "text",
    [
        "<think>a < b</think>\n\nYes",
        "\n<thinking>a < b</thinking>Yes",
        "[THINK]a < b[/THINK]Yes",
        "<Think>a < b</Think>Yes",
        "<|START_THINKING|>a < b<|END_THINKING|><|START_RESPONSE|>Yes<|END_RESPONSE|>",
        "<think>a <</think>\n<think> b</think></think>Yes",
        "<|channel|>analysis<|message|>a < b<|end|><|start|>assistant<|channel|>final<|message|>Yes",
    ],
)
def test_inline_thinking_is_thinking(text):
    shown, thinking, reply, _ = in_every_size(text)
    assert (shown.strip(), thinking, reply.strip()) == ("Yes", "a < b", "Yes")


def test_thinking_with_no_opening_tag_or_no_closing_one_is_not_the_reply():
    assert read([{"content": piece} for piece in ("Hm `x", "</th", "ink>\n", "Yes")])[1:3] == ("Hm `x", "Yes")
    assert in_every_size("Hm</think>\nYes", may_start_thinking=True) == ("Yes", "Hm", "Yes", [])
    assert in_every_size("Yes", may_start_thinking=True) == ("Yes", "", "Yes", [])
    assert in_every_size(f"<think>Hm <tool_call>{CALL}") == ("", f"Hm <tool_call>{CALL}", "", [])


@pytest.mark.parametrize(
    "text",
    [
        "Wrap it in <think> and </think> tags.",
        "It ends at `</think>`.",
        f"Like so:\n```xml\n<think>a</think>\n<tool_call>{CALL}</tool_call>\n```\n",
        "Qwen writes <tool_call> first.",
        "<tools>\n  <tool>saw</tool>\n</tools>\nThat is the file.",
        'You need:\n<tools>[{"name": "hammer"}]</tools>',
        '<tools>[{"name": "look", "description": "Look.", "parameters": {}}]</tools>',
        '{"name": "Ada", "arguments": {}}',
        '{"name": "look", "age": 3}',
        "[1, 2] <b>look(here)</b> <",
        "look(ing) good",
        "functools is a module",
        f"A call looks like this:\n```json\n{CALL}\n```",
    ],
)
def test_text_that_only_resembles_markup_is_unchanged(text):
    assert in_every_size(text) == (text, "", text, [])


@given(st.lists(st.text('<>[]`{}"/ \nthinkol_', max_size=4), max_size=12))
def test_other_text_is_shown_whole(pieces):
    text = "".join(pieces)
    assert read([{"content": piece} for piece in pieces]) == (text, "", text, [])


@pytest.mark.parametrize(
    ("text", "calls"),
    [
        (f'<tool_call>\n{CALL}\n</tool_call>\n<tool_call>{{"name": "ping"}}', [LOOK, PING]),
        (f'<tool_call>[{CALL}, {{"name": "ping", "arguments": {{}}}}]</tool_call>', [LOOK, PING]),
        ("<tool_call>[]</tool_call>", []),
        (f'<tools>\n{CALL}\n</tools>\n<tools>{{"name": "ping"}}</tools>', [LOOK, PING]),
        (f"<tools>[{CALL}]</tools>", [LOOK]),
        (f'<tool_call>{CALL}</tool_call><tool_response>{{"a": 1}}</tool_response>', [LOOK]),
        (f"[TOOL_CALLS][{CALL}]", [LOOK]),
        (f"[TOOL_CALLS]look[ARGS]{ARGUMENTS}[TOOL_CALLS]ping[ARGS]{{}}", [LOOK, PING]),
        (f'<|python_tag|>{{"name": "look", "parameters": {ARGUMENTS}}}', [LOOK]),
        (f"<function=look>{ARGUMENTS}</function>", [LOOK]),
        (
            "<tool_call>\n<function=look>\n<parameter=room>\n12\n</parameter>\n<parameter=floor>\n3\n</parameter>\n"
            "</function>\n</tool_call><tool_call><function=ping></function></tool_call>",
            [LOOK, PING],
        ),
        (
            '<function_calls><invoke name="look"><parameter name="room">12</parameter>'
            '<parameter name="floor">3</parameter></invoke></function_calls>',
            [LOOK],
        ),
        (
            "<tool_call>look\n<arg_key>room</arg_key><arg_value>12</arg_value>"
            "<arg_key>floor</arg_key>\n<arg_value>3</arg_value></tool_call>",
            [LOOK],
        ),
        (
            f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>look\n```json\n{ARGUMENTS}\n```",
            [LOOK],
        ),
        (
            f"<|tool_call_begin|>functions.look:0<|tool_call_argument_begin|>{ARGUMENTS}<|tool_call_end|>",
            [LOOK],
        ),
        (f"<|channel|>commentary to=functions.look <|constrain|>json<|message|>{ARGUMENTS}<|call|>", [LOOK]),
        (CALL, [LOOK]),
        (f"functools[{CALL}]", [LOOK]),
        (f'{{"tool": "look", "args": {ARGUMENTS}}}', [LOOK]),
        (f'<|START_ACTION|>[{{"tool_name": "look", "parameters": {ARGUMENTS}}}]<|END_ACTION|>', [LOOK]),
        (f"```json\n{CALL}\n```", [LOOK]),
        ('[look(room="12", floor=3), ping()]', [LOOK, PING]),
        ('```tool_code\nlook(room="12", floor=3)\n```', [LOOK]),
    ],
)
def test_a_call_written_as_text_is_a_call(text, calls):
    assert in_every_size(text) == ("", "", "", calls)


def test_text_before_a_written_call_is_kept():
    assert in_every_size(f"One moment.\n{CALL}")[2:] == ("One moment.\n", [LOOK])
    assert in_every_size(f"One moment. <tool_call>{CALL}</tool_call>") == (
        "One moment. ",
        "",
        "One moment. ",
        [LOOK],
    )


@pytest.mark.parametrize(
    "text",
    [
        f"<tool_call>{CALL}</tool_call><tool_call>{CALL[:-9]}",
        "<function=look><parameter=room>1",
        "[TOOL_CALLS]?",
    ],
)
def test_a_written_call_that_cannot_be_read_fails(text):
    with pytest.raises(ModelError, match="nothing ran"):
        read([{"content": text}])


HEAD, TAIL = ARGUMENTS[:9], ARGUMENTS[9:]
OTHER = ("look", {"room": "hall"})


@pytest.mark.parametrize(
    ("fragments", "calls"),
    [
        ([(0, "a", "look", ""), (0, "b", "", HEAD), (0, "c", "", TAIL)], [LOOK]),
        ([(0, "a", "look", HEAD), (0, "b", "look", TAIL)], [LOOK]),
        ([(0, "a", "look", HEAD), (1, None, None, TAIL)], [LOOK]),
        ([(0, "a", "look", HEAD), (1, "a", "look", TAIL)], [LOOK]),
        ([(0, None, "look", HEAD), (0, "a", None, TAIL)], [LOOK]),
        ([(0, "a", "lo", None), (0, None, "ok", ARGUMENTS)], [LOOK]),
        ([(0, "a", "look", HEAD), (0, "", "", TAIL), (0, "a", "look", ARGUMENTS)], [LOOK]),
        ([(0, "a", "look", HEAD), (0, "a", "look", ARGUMENTS)], [LOOK]),
        ([(0, "a", "look", "{}"), (0, None, None, HEAD), (0, None, None, TAIL)], [LOOK]),
        ([(0, "a", "look", ARGUMENTS), (1, "a", "look", ARGUMENTS)], [LOOK]),
        ([(None, 7, "look", LOOK[1])], [LOOK]),
        ([(0, "a", "look", ARGUMENTS), (1, "a", "ping", "")], [LOOK, PING]),
        (
            [(0, "a", "look", ""), (1, "a", "look", ""), (0, "a", "", ARGUMENTS), (1, "a", "", OTHER[1])],
            [LOOK, OTHER],
        ),
        (
            [(None, None, "look", ARGUMENTS), (None, None, "look", OTHER[1]), (None, "", "ping", "")],
            [LOOK, OTHER, PING],
        ),
        ([(0, "a", "ping", ""), (0, "b", "ping", "")], [PING, PING]),
        ([(0, "a", "look", ARGUMENTS), (0, "b", "look", ARGUMENTS)], [LOOK, LOOK]),
    ],
)
def test_odd_ids_and_repeats_give_the_calls_that_were_meant(fragments, calls):
    deltas = [
        {"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}
        for index, id, name, arguments in fragments
    ]
    assert read(deltas)[3] == calls


def test_thinking_that_starts_after_a_sentence():
    assert in_every_size("One moment. <think>a < b</think>Yes")[:2] == ("One moment. Yes", "a < b")
