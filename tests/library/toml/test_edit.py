import re
import tomllib

import pytest
from hypothesis import given, strategies as st

from studio.errors import InputError
from studio.library.toml.edit import add_table, add_to_list, remove_from_list, remove_key, set_value

LAYOUTS = [
    ("", 'k = ["x"]\n'),
    ("# why", '# why\nk = ["x"]\n'),
    ("k = []  # none\n", 'k = ["x"]  # none\n'),
    ("k = [\n  # none\n]\n", 'k = [\n  # none\n    "x",\n]\n'),
    ("k = 'a'  # one\n", "k = ['a', \"x\"]  # one\n"),
    ('k = ["a"]', 'k = ["a", "x"]'),
    ('k = [ "a", ]\n', 'k = [ "a", "x", ]\n'),
    ('k = [\n  "a",  # first\n]\n', 'k = [\n  "a",  # first\n  "x",\n]\n'),
    ('k = [\n\t"a"  # first, really\n]\n', 'k = [\n\t"a",  # first, really\n\t"x"\n]\n'),
    (
        'a = 1  # c\n# about\nprompt = """\nk = 1\n"""\n',
        'a = 1  # c\nk = ["x"]\n# about\nprompt = """\nk = 1\n"""\n',
    ),
    ('prompt = "p"\n', 'k = ["x"]\nprompt = "p"\n'),
    ("[when]\nk = 1\n", 'k = ["x"]\n[when]\nk = 1\n'),
]


@pytest.mark.parametrize(("before", "after"), LAYOUTS)
def test_an_item_is_added_in_the_style_of_the_list(before, after):
    assert add_to_list(before, "k", "x") == after
    assert add_to_list(after, "k", "x") == after


@given(st.sampled_from([before for before, _ in LAYOUTS]), st.lists(st.text(), max_size=4, unique=True))
def test_any_text_goes_in_and_out_and_comments_stay(text, items):
    items = [f"<{item}" for item in items]
    before, comments = tomllib.loads(text), re.findall("#.*", text)
    had = list(before.pop("k", []))
    for item in items:
        text = add_to_list(text, "k", item)
    assert list(tomllib.loads(text).get("k", [])) == had + items
    for item in had + items:
        text = remove_from_list(text, "k", item)
    after = tomllib.loads(text)
    assert after.pop("k", []) == []
    assert after == before
    assert re.findall("#.*", text) == comments


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[agents.a]  # c\n[agents.b]\n",
        '[agents.a]\nllm = "x"',
        '[agents]\na.llm = "x"\n',
        '[agents]\na.prompt = "x"\n',
        'agents.a = { llm = "x" }\n',
        "[agents]\na = {}\n",
    ],
)
def test_a_key_is_set_in_a_table_of_any_layout(text):
    changed = add_to_list(text, ("agents", "a", "tools"), "t")
    assert tomllib.loads(changed)["agents"]["a"]["tools"] == ["t"]
    assert "tools" not in tomllib.loads(remove_key(changed, ("agents", "a", "tools")))["agents"]["a"]


@pytest.mark.parametrize(
    ("item", "after"), [("a", 'k = ["b", "c"]'), ("b", 'k = ["a", "c"]'), ("c", 'k = ["a", "b"]')]
)
def test_an_item_leaves_with_one_comma(item, after):
    assert remove_from_list('k = ["a", "b", "c"]', "k", item) == after


def test_a_value_changes_in_place_and_a_table_goes_last():
    assert set_value("a  =  1 # c\nb = 2\n", "a", "é") == 'a  =  "é" # c\nb = 2\n'
    assert add_table("a = 1", ("tools", "x.y"), {"returns": {"ok": True}}) == (
        'a = 1\n\n[tools."x.y"]\nreturns = { ok = true }\n'
    )


@pytest.mark.parametrize("text", ["k = [", "k = 3"])
def test_text_that_cannot_take_the_edit_is_refused(text):
    with pytest.raises(InputError, match="mend"):
        add_to_list(text, "k", "x")
