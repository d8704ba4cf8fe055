import json
import os
import subprocess
import sys

import pytest

from tests.support.cli import studio
from tests.support.files import write_files

NASTY = "[/bold] list[int] <system> \x1b]0;title\x07"
SHOWN = "[/bold] list[int] <system> ␛]0;title␇"


def in_a_process(root, *arguments, flags=(), **environment):
    command = [sys.executable, *flags, "-m", "studio", "-C", root, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, timeout=120)


def test_init_writes_a_valid_workspace_and_overwrites_nothing(tmp_path):
    assert studio(tmp_path, "init", "new").exit_code == 0
    assert json.loads(studio(tmp_path / "new", "validate", "--json").stdout) == []
    (tmp_path / "new/skills/studio.toml").write_text("# mine")
    assert studio(tmp_path / "new", "init").exit_code == 2
    assert (tmp_path / "new/skills/studio.toml").read_text() == "# mine"


def test_an_empty_start_validates_answers_and_publishes(tmp_path):
    assert studio(tmp_path, "init", "--empty").exit_code == 0
    assert json.loads(studio(tmp_path, "validate", "--json").stdout) == []
    assert "greeting" in studio(tmp_path, "run", "--llm", "dry-run", "Hello").stdout
    assert studio(tmp_path, "publish").exit_code == 0


def test_validate_fails_on_errors_only(tmp_path):
    write_files(tmp_path, {"a.toml": 'when.previous_output_contains = "x"'})
    assert studio(tmp_path, "validate").exit_code == 0
    write_files(tmp_path, {"a.toml": 'priority = 1\npromt = "x"'})
    result = studio(tmp_path, "validate", "--json")
    (problem,) = json.loads(result.stdout)
    assert result.exit_code == 1
    found = [problem[key] for key in ("path", "line", "column", "severity", "code")]
    assert found == ["skills/a.toml", 2, 1, "error", "unknown-key"]
    assert "prompt" in problem["message"]


def test_list_drops_no_skill(tmp_path):
    write_files(tmp_path, {"a.toml": 'description = "A"', "b.toml": "[", "c.toml": "", "x/c.toml": ""})
    rows = json.loads(studio(tmp_path, "list", "--json").stdout)
    assert [(row["name"], row["description"], row["valid"], row["status"]) for row in rows] == [
        ("a", "A", True, "draft"),
        *[(name, "", False, "draft") for name in "bcc"],
    ]


def test_route_as_json(example):
    found = json.loads(
        studio(example, "route", "The sink is leaking, and what time is checkout?", "--json").stdout
    )
    assert (found["skills"], found["tier"]) == (["maintenance", "checkout"], "triggers")
    assert (found["category"], found["complexity"], found["llm"]) == ("issue", "base", "cheap")
    assert (found["tools"], found["denied_tools"]) == (["report_issue", "get_task_status"], [])
    assert [part["id"] for part in found["fragments"] if len(part["asked_by"]) > 1] == ["no-guessing"]
    assert all(one["skill"] and one["verdict"] and one["reason"] for one in found["candidates"])
    assert [(one["key"], one["source"]) for one in found["context"]] == [
        ("stay", "sample"),
        ("rules", "documents"),
    ]
    assert not list(example.glob("sessions/*"))


def test_run_as_json_and_continued(example):
    first = studio(example, "run", "The sink is leaking", "--llm", "dry-run", "--json")
    last = json.loads(first.stdout.splitlines()[-1])
    assert (first.exit_code, last["type"], last["status"]) == (0, "turn_finished", "ok")
    assert "No model was called" in last["reply"]
    second = studio(example, "run", "thanks", "--session", last["session"], "--json")
    assert {json.loads(line)["turn"] for line in second.stdout.splitlines()} == {2}


def test_a_failed_turn_exits_with_1(tmp_path):
    write_files(tmp_path, {"studio.toml": '[agents.a]\nno_match = "fail"'})
    result = studio(tmp_path, "run", "hello", "--json")
    assert (result.exit_code, json.loads(result.stdout.splitlines()[-1])["status"]) == (1, "failed")


@pytest.mark.parametrize("command", ["route", "run"])
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["hi", "--agent", "concirge"], "did you mean 'concierge'"),
        (["hi", "--channel", "fax"], "web, sms"),
        (["hi", "--context", "stay"], "KEY=VALUE"),
        (["hi", "--llm", "gpt"], "provider/model"),
        (["hi", "--session", "../x"], "unknown session"),
        (["hi", "--published"], "studio publish"),
        (["  "], "empty"),
        (["x" * 200_001], "message_chars"),
    ],
    ids=range(8),
)
def test_bad_usage_exits_with_2_and_stores_nothing(example, command, arguments, words):
    result = studio(example, command, *arguments, "--json")
    assert (result.exit_code, result.stdout, list(example.glob("sessions/*"))) == (2, "", [])
    assert words in result.stderr


@pytest.mark.parametrize("command", [["validate"], ["list"], ["route", "hi"], ["run", "hi"], ["eval"]])
def test_a_folder_that_is_no_workspace(tmp_path, command):
    result = studio(tmp_path, *command)
    assert result.exit_code == 2
    assert "studio init" in result.stderr


def test_outside_text_is_shown_as_text(tmp_path):
    quoted = json.dumps(NASTY)
    skills = {
        "a.toml": f"description = {quoted}\ncategory = {quoted}\ntriggers = {quoted}",
        "b.toml": f"{quoted} = 1",
    }
    write_files(tmp_path, skills | {"checks/c.jsonl": json.dumps({"message": NASTY, "expect": []})})
    for command in (
        ["validate"],
        ["list"],
        ["route", NASTY],
        ["eval"],
        ["run", "a", "--llm", "dry-run", "--hint", NASTY],
    ):
        output = studio(tmp_path, *command).output
        assert SHOWN in output and "\x1b" not in output, command


def test_only_a_turn_runs_workspace_code(example):
    ran = example / "ran"
    handlers = example / "skills/tools.py"
    handlers.write_text(f"open({str(ran)!r}, 'w').close()\n{handlers.read_text()}")
    for command in (["validate"], ["list"], ["route", "The sink is leaking"], ["eval"]):
        assert studio(example, *command).exit_code == 0
    assert not ran.exists()
    studio(example, "run", "The sink is leaking", "--llm", "dry-run")
    assert ran.exists()


def test_what_a_handler_or_its_child_prints_stays_out_of_the_json(tmp_path):
    code = "import os\ndef f():\n    print('noise')\n    os.system('echo child')\n    return 1"
    write_files(tmp_path, {"studio.toml": '[context.c]\nhandler = "tools:f"', "tools.py": code})
    result = in_a_process(tmp_path, "run", "hi", "--llm", "dry-run", "--json")
    assert [json.loads(line) for line in result.stdout.splitlines()][-1]["status"] == "ok"
    assert "noise" in result.stderr and "child" in result.stderr


@pytest.mark.parametrize("command", ["doctor", "test"])
def test_what_loading_the_handlers_prints_stays_out_of_a_report(tmp_path, command):
    files = {
        "studio.toml": '[agents.a]\nllm = "dry-run"\ntools = ["f"]\n[tools.f]\nhandler = "tools:f"',
        "tools.py": "import os\nos.system('echo child')\ndef f():\n    'Does nothing.'",
        "go.toml": 'triggers = "go"\ntools = ["f"]',
        "checks/go.toml": 'llm = "dry-run"\n[[turns]]\nmessage = "go"',
    }
    write_files(tmp_path, files)
    result = in_a_process(tmp_path, command, "--json")
    assert json.loads(result.stdout) and "child" in result.stderr


@pytest.mark.parametrize("command", ["validate", "list"])
def test_looking_at_files_loads_nothing_heavy(example, command):
    result = in_a_process(example, command, flags=["-X", "importtime"])
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "studio.library.loader" in loaded
    assert not loaded & {"litellm", "numpy", "textual", "onnxruntime"}


def test_the_same_input_gives_the_same_bytes(example):
    arguments = ("route", "The sink is leaking, what's the password, and when is checkout?", "--json")
    one, other = (json.loads(in_a_process(example, *arguments, PYTHONHASHSEED=seed).stdout) for seed in "12")
    assert len(one["skills"]) > 1
    assert (one["fragments"], one["tools"]) == (other["fragments"], other["tools"])


def test_output_that_cannot_hold_every_character(example):
    result = in_a_process(example, "validate", PYTHONIOENCODING="cp1252")
    assert (result.returncode, result.stderr) == (0, "") and "no problems" in result.stdout


@pytest.mark.parametrize("command", ["route", "run"])
def test_a_broken_skill_is_not_passed_over_in_silence(tmp_path, command):
    write_files(tmp_path, {"a.toml": 'triggers = "go"\npromt = "x"'})
    assert "1 invalid skill cannot be selected" in studio(tmp_path, command, "go", "--llm", "dry-run").stderr


def test_route_hides_a_key_that_was_pasted_into_a_prompt(tmp_path):
    write_files(tmp_path, {"a.toml": 'triggers = "go"\nprompt = "Use sk-0123456789."'})
    (tmp_path / ".env").write_text("LAB_KEY=sk-0123456789")
    found = json.loads(studio(tmp_path, "route", "go", "--json").stdout)
    assert found["fragments"][0]["text"] == "Use [key hidden]."


def test_validate_reads_the_routing_cases_too(workspace_of):
    cases = '{"message": "hi", "expect": ["gret"]}\n{"message": "hi" "expect": []}\n'
    workspace = workspace_of({"greet.toml": 'triggers = "hi"', "checks/cases.jsonl": cases})
    result = studio(workspace.root, "validate", "--json")
    found = [(one["path"], one["line"], one["severity"]) for one in json.loads(result.stdout)]
    assert found == [("skills/checks/cases.jsonl", 1, "warning"), ("skills/checks/cases.jsonl", 2, "error")]
    assert result.exit_code == 1
