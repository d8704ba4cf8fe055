import time

import pytest
from hypothesis import given, strategies as st
from textual import events

from studio.tui.commands import COMMANDS
from studio.tui.textual_compat import input_decoder


def describe(event):
    if isinstance(event, events.Key):
        return event.character if event.is_printable else f"<{event.key}>"
    return f"<paste {event.text}>" if isinstance(event, events.Paste) else f"<{type(event).__name__}>"


def decoded(*reads):
    decoder = input_decoder()
    return "".join(describe(event) for data in reads for event in decoder.feed(data))


LONG = "请帮我取消明天的预订，谢谢" * 20
CASES = [
    ("\x1b[32;;25105:24819:35201:36864:27454u", "我想要退款"),
    (f"\x1b[0;;{':'.join(str(ord(letter)) for letter in LONG)}u", LONG),
    ("\x1b[97;2;65u\x1b[1092;;1092u\x1b[50:64;2u", "Aф@"),
    ("\x1b[1081;5u", "<ctrl+q>"),
    ("\x1b[1079::112;5u", "<ctrl+p>"),
    ("\x1b[3618::112;5u", "<ctrl+p>"),
    ("\x1b[963;5u\x1b[1091;3u\x1bу", "<ctrl+s><alt+e><alt+e>"),
    ("\x1b[97::113;5u", "<ctrl+a>"),
    ("\x1b[115;133u", "<ctrl+s>"),
    ("\x1b[97;1:3u\x1b[1;5:2C", "<ctrl+right>"),
    ("\x1b3hello\x1be\x1b1", "<alt+3>hello<alt+e><alt+1>"),
    ("\x1b\x1b[A\x1b\x10\x1b[27u\x1b[13u", "<escape><up><escape><ctrl+p><escape><enter>"),
    ("\x1bOP\x1bOR\x1b[13~\x1b[Z\x1b[3~\x1bb", "<f1><f3><f3><shift+tab><delete><ctrl+left>"),
    ("\x1b[<0;3;4M\x1b[<0;3;4m\x1b[I", "<MouseDown><MouseUp><AppFocus>"),
    ("\x1b[200~\x1b[31mred\x1b[0m\rline\x1b[201~x", "<paste \x1b[31mred\x1b[0m\rline>x"),
    ("\x1b[?62;4ca\x1b[99999999;5ub\x1b[55296uc", "abc"),
]


@pytest.mark.parametrize(("sent", "meant"), CASES, ids=range(len(CASES)))
def test_input_means_the_same_however_it_is_split(sent, meant):
    assert decoded(sent) == decoded(*sent) == meant


def test_a_plain_terminal_can_send_every_commands_alt_key():
    keys = [key for command in COMMANDS.values() for key in command.key.split(",") if key[:-1] == "alt+"]
    assert keys and [decoded(f"\x1b{key[-1]}") for key in keys] == [f"<{key}>" for key in keys]


def test_a_lone_escape_is_the_key_once_nothing_follows(monkeypatch):
    decoder = input_decoder()
    assert not list(decoder.feed("\x1b"))
    later = time.monotonic() + 1
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert [event.key for event in decoder.tick()] == ["escape"]


@given(st.lists(st.sampled_from(["\x1b[", "\x1b", *"0129;:<?$u~MmRtyO[ж", "1114112", "57441", "48;"])))
def test_no_input_breaks_the_decoder(pieces):
    assert decoded(*pieces, "\x1b[27u", "ok").endswith("<escape>ok")
