import csv
import io
import json

import openpyxl
import pytest
from hypothesis import given, strategies as st

from studio.errors import InputError
from studio.traffic import messages
from studio.traffic.messages import Columns, SkillNames, UnclearColumnError
from studio.traffic.reader import read_messages
from tests.support.cli import studio
from tests.support.files import write_files

SAID = [
    ("My café bill is wrong, again; why?", "billing"),
    ('The "blue" tap drips\nall night', "repairs"),
    ("Can I pay next week", "billing"),
]
EXPECTED = [(text, (label,)) for text, label in SAID]


@pytest.fixture
def read(tmp_path):
    def run(name, content, **columns):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_messages(tmp_path / name, Columns(**columns), name)

    return run


def pairs(found):
    return [(message.text, message.labels) for message in found]


def delimited(rows, separator=","):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


EXPORT = [
    ["Messages"],
    [],
    ["Message ID", "Customer Message", "Agent message", "Intent"],
    *([number, text, "Thank you for writing to us", label] for number, (text, label) in enumerate(SAID)),
    ["", "", "", ""],
]


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_an_export_reads_the_same_however_it_was_saved(read, separator, encoding):
    assert pairs(read("export.csv", delimited(EXPORT, separator).encode(encoding))) == EXPECTED


def test_a_workbook_gives_every_sheet_of_messages(read):
    found = read("export.xlsx", workbook(notes=[["Made in March"]], march=EXPORT, april=EXPORT))
    assert pairs(found) == EXPECTED * 2
    assert found[0].line == 4


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(json.dumps({"message": text, "expect": [label]}) for text, label in SAID),
        "\ufeff" + "\r\n\r\n".join(json.dumps({"id": 1, "data": {"text": t, "intent": n}}) for t, n in SAID),
        json.dumps([{"utterance": text, "label": label} for text, label in SAID], indent=2),
        json.dumps({"total": 3, "items": [{"userQuery": text, "skill": label} for text, label in SAID]}),
    ],
)
def test_json_records(read, text):
    assert pairs(read("export.jsonl", text)) == EXPECTED


CHAT = [("user", "The tap drips"), ("assistant", "Which one?"), ("user", "The kitchen one")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.txt",
            "[10:01] Customer: The tap drips\n[10:02] Support agent: Which one?\nCustomer: The kitchen one",
        ),
        (
            "a.txt",
            "Chat of 3 March\nAnn Lee: The tap drips\nAgent: Which one?\nAnn Lee: The kitchen one\nAgent: OK",
        ),
        ("a.jsonl", json.dumps({"messages": [{"role": role, "content": said} for role, said in CHAT]})),
        (
            "a.jsonl",
            "\n".join(json.dumps({"role": role, "content": [{"text": said}]}) for role, said in CHAT),
        ),
        ("a.csv", delimited([("Conversation ID", "Author", "Text"), *((7, *speech) for speech in CHAT)])),
        ("a.csv", delimited([("Chat ID", "User type", "Text"), *((7, *speech) for speech in CHAT)])),
        ("a.json", json.dumps([{"author": role, "body": f"<p>{said}</p>"} for role, said in CHAT])),
    ],
)
def test_a_transcript_gives_the_users_side_with_its_history(read, name, text):
    first, second = read(name, text)
    assert (first.text, second.text) == ("The tap drips", "The kitchen one")
    assert [(said.role, said.content) for said in second.history] == CHAT[:2]


@pytest.mark.parametrize("name", ["lines.txt", "lines.csv"])
def test_plain_lines_keep_their_commas_and_colons(read, name):
    lines = ["hello, is anyone there", "question: when do you open", "no hot water", "the user is me"]
    assert [message.text for message in read(name, "\n".join(lines))] == lines
    assert [message.text for message in read(name, "\n".join(["Message", *lines]))] == lines


def test_unknown_headings_need_only_one_column_of_prose(read):
    rows = [["Export"], ["Nr", "Anliegen", "Kanal"], *([n, text, "web"] for n, (text, _) in enumerate(SAID))]
    assert [message.text for message in read("a.csv", delimited(rows, ";"))] == [text for text, _ in SAID]


def test_two_columns_of_prose_are_asked_about(read):
    text = delimited(
        [("Nr", "Kunde", "Antwort"), *((n, t, "we will look into it") for n, (t, _) in enumerate(SAID))]
    )
    with pytest.raises(UnclearColumnError, match=r"--column with one of 'Kunde', 'Antwort'"):
        read("a.csv", text)
    for name in ("kunde", "2", "B"):
        assert [message.text for message in read("a.csv", text, message=name)] == [text for text, _ in SAID]


@pytest.mark.parametrize("text", ['id\tmessage\n1\t"Late" is fine', 'id,message\n1,"\\"Late\\" is fine"'])
def test_quotes_as_google_sheets_and_databases_write_them(read, text):
    assert [message.text for message in read("a.csv", text)] == ['"Late" is fine']


def test_a_type_column_that_names_one_side_drops_no_row(read):
    rows = [("Ticket type", "Message"), ("Support", "The tap drips"), ("Billing", "Can I pay later")]
    assert len(read("a.csv", delimited(rows))) == 2


def test_a_message_that_is_html_gives_its_text(read):
    cells = [
        '<div><p class="a">It&#39;s cold<br/>&amp; wet</p></div>',
        "<p><img></p>",
        "<p> shows in my bill",
    ]
    found = read("a.csv", delimited([("id", "body"), *enumerate(cells)]))
    assert [message.text for message in found] == ["It's cold\n& wet", "<p> shows in my bill"]


@pytest.mark.parametrize("command", ["inbox", "eval", "import"])
def test_a_code_page_that_is_only_assumed_is_named(tmp_path, monkeypatch, command):
    monkeypatch.setenv("STUDIO_ENCODER", "none")
    write_files(tmp_path, {"a.toml": 'triggers = "go"'})
    (file := tmp_path / "a.csv").write_bytes("message;label\nKran przecieka całą noc;b".encode("cp1250"))
    assert "is read as Windows-1252, which gives ³ ¹;" in studio(tmp_path, command, file).output


def test_eval_says_that_a_table_has_no_messages(tmp_path):
    write_files(tmp_path, {"a.toml": 'triggers = "go"'})
    (file := tmp_path / "a.csv").write_text("message,label\n,a")
    assert "a.csv has no messages" in studio(tmp_path, "eval", file).stderr


def test_rasa_examples_lose_their_annotations(read):
    text = """
nlu:
- intent: no
  examples: |
    - the [boiler](appliance) is [cold]{"entity": "state"}
- synonym: boiler
  examples: |
    - heater
- intent: ask+thank
  examples:
  - text: thanks, and when?
"""
    assert pairs(read("nlu.yml", text)) == [
        ("the boiler is cold", ("no",)),
        ("thanks, and when?", ("ask", "thank")),
    ]


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("a.csv", "message,label\nhi,greet\nhi, there,greet\n", "a.csv:3: this row has more cells"),
        ("a.csv", 'message,label\n"hi,greet\nbye,leave\n', "a.csv:2: a double quote is not closed"),
        ("a.jsonl", '{"message": "a"}\n{"message": "b"\n{"message": "c"}\n', "a.jsonl:2: not JSON"),
        ("a.xlsx", b"PK\x03\x04 cut short", "a.xlsx cannot be read"),
        ("a.xls", "<html><table><tr><td>message</td></tr></table></html>", "a.xls is HTML or XML"),
        ("a.csv", bytes(range(128, 256)), "not UTF-8"),
        ("nlu.yml", "nlu:\n- intent: [\n", "nlu.yml:3: not YAML"),
    ],
)
def test_a_broken_file_is_named_with_its_line(read, name, content, problem):
    with pytest.raises(InputError, match=problem):
        read(name, content)


def test_too_much_is_refused(read, monkeypatch):
    monkeypatch.setattr(messages, "MAX_MESSAGES", 2)
    with pytest.raises(InputError, match="more than 2 messages"):
        read("a.csv", delimited(EXPORT))
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = "message"
    book.save(data := io.BytesIO())
    with pytest.raises(InputError, match="reaches XFD1000000"):
        read("a.xlsx", data.getvalue())


def test_labels_find_skills_however_they_are_spelled():
    names = SkillNames(["late-checkout"])
    assert names.of(["LATE_CHECKOUT", "lateCheckout", "Out of scope", "spa"]) == ("late-checkout", "spa")


TEXT = st.text("ab ,;|\t\"'\né€[{:", min_size=1, max_size=30).map(str.strip).filter(bool)


@given(st.lists(TEXT, min_size=1, max_size=8), st.sampled_from(",;\t|"))
def test_any_text_survives_a_spreadsheets_csv(tmp_path_factory, texts, separator):
    file = tmp_path_factory.getbasetemp() / "any.csv"
    file.write_bytes(delimited([("id", "message"), *enumerate(texts)], separator).encode())
    assert [message.text for message in read_messages(file)] == texts
