import json

import pytest
from hypothesis import given, strategies as st

from studio.checks.routing.cases import read_cases
from studio.library.cases import Case, case_line, parse_cases, with_cases
from studio.messages import Message

GOOD = '{"message": "hi", "expect": ["a"]}'


def test_a_file_as_people_save_it(tmp_path):
    text = f'\ufeff# Greetings\r\n\r\n{GOOD}  \r\n{{"message": "a\u2028b", "expect": "a", "id": 7, "agent": null}}'
    (tmp_path / "f").write_bytes(text.encode())
    cases = read_cases(tmp_path / "f", "f").checked()
    assert [(one.line, one.message, one.expect) for one in cases] == [
        (3, "hi", ("a",)),
        (4, "a\u2028b", ("a",)),
    ]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"message": "hi", "expect": [],}', "comma"),
        (f"{GOOD},", "comma"),
        ("{'message': 'hi'}", "double quotes"),
        ("```json", "```"),
        ("hello", "one case a line"),
        ("7", "object"),
        ('{"message": "hi"}', '"expect" is missing'),
        ('{"message": "hi", "expected": []}', "did you mean 'expect'"),
        ('{"message": "hi", "expect": [], "histroy": []}', "did you mean 'history'"),
        ('{"message": ["hi"], "expect": []}', '"message" should be text'),
        ('{"message": "hi", "expect": [], "history": ["x"]}', '"role"'),
        ('{"query": "hi", "should_trigger": true}', "--skill"),
        ('{"context": ' + "[" * 100_000, "too deep"),
    ],
    ids=range(13),
)
def test_a_bad_line_is_named_and_costs_no_other(line, words):
    found = parse_cases(f"{GOOD}\n{line}\n{GOOD}", "f.jsonl")
    (problem,) = found.problems
    assert str(problem).startswith("f.jsonl:2:") and words in problem.message
    assert [case.line for case in found.cases] == [1, 3]


def test_a_should_trigger_list():
    entries = [
        {"query": "yes ]", "should_trigger": True},
        {"query": "no", "should_trigger": False},
        {"query": "?"},
    ]
    found = parse_cases(json.dumps(entries, indent=2), "f.json", "pdf")
    assert [(one.line, one.expect, one.about) for one in found.cases] == [
        (2, ("pdf",), "pdf"),
        (6, (), "pdf"),
    ]
    assert [(one.line, "should_trigger" in one.message) for one in found.problems] == [(10, True)]


def test_a_broken_list_is_reported_where_it_breaks():
    assert [one.line for one in parse_cases(f"[\n{GOOD}\n{GOOD}\n]", "f.json").problems] == [3]


@given(st.text('[]{}",:\n 1', max_size=20))
def test_no_text_makes_reading_raise(text):
    assert parse_cases(text, "f").cases == []


@given(st.text(), st.text(min_size=1), st.dictionaries(st.text(), st.integers(), max_size=2))
def test_a_written_case_reads_back(message, said, context):
    case = Case(message, ("a", "b"), None, (Message(role="user", content=said),), context, "desk", line=1)
    assert parse_cases(case_line(case), "").cases == [case]


def test_a_correction_replaces_the_case_that_asks_the_same():
    text = '{"message": "hi", "expect": ["a"], "note": "mine"}\n{"message": "hi", "expect": [], "agent": "x"}'
    lines = with_cases(text, [Case("hi", ("b",)), Case("new", ())]).splitlines()
    assert list(map(json.loads, lines)) == [
        {"message": "hi", "expect": ["b"], "note": "mine"},
        {"message": "hi", "expect": [], "agent": "x"},
        {"message": "new", "expect": []},
    ]


def test_a_byte_that_is_not_utf8_is_reported_at_its_line(tmp_path):
    file = tmp_path / "cases.jsonl"
    file.write_bytes(b'{"message": "hi", "expect": []}\n' * 999 + b'{"message": "caf\xe9", "expect": []}\n')
    [problem] = read_cases(file, file.name).problems
    assert (problem.line, "UTF-8" in problem.message) == (1000, True)
