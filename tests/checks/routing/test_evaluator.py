import json
import threading

import pytest

from studio.checks.routing.cases import workspace_cases
from studio.checks.routing.evaluator import evaluate
from studio.checks.routing.impact import EvaluationCancelled, ImpactAnalyzer, evaluate_cancellable
from studio.errors import ModelError
from studio.events import ROUTER_STEP
from studio.library.loader import Loader
from studio.text import fold
from studio.workspace import Workspace
from tests.support.cli import studio
from tests.support.files import write_files
from tests.support.scripted import Scripted

SKILLS = {
    "studio.toml": '[agents.main]\n[agents.desk]\naudience = "host"\n[context.stay]',
    "fix.toml": 'triggers = ["leak", "broken"]',
    "pay.toml": 'triggers = "pay"',
    "key.toml": 'triggers = "key"\nrequires = "stay"',
    "rent.toml": 'triggers = "rent"\naudience = "host"',
    "tone.toml": 'route = "always"',
}


def lines(*cases):
    return "".join(
        json.dumps({"message": one[0], "expect": one[1], **dict(*one[2:])}) + "\n" for one in cases
    )


CASES = lines(
    ("a leak", ["fix"], {"family": "easy"}),
    ("pay for the leak", ["pay", "fix"], {"family": "easy"}),
    ("hello", []),
    ("the key", ["key"], {"context": {"stay": 1}}),
    ("the rent", ["rent"], {"agent": "desk"}),
    ("my card is broken", ["pay"], {"family": "hard"}),
    ("the key", ["key"]),
    ("a leak", ["fixx"]),
    ("a leak", ["fix"], {"agent": "nobody"}),
    (" ", []),
)


@pytest.fixture
def root(tmp_path):
    write_files(tmp_path, SKILLS | {"checks/routing.jsonl": CASES})
    return tmp_path


def report_of(root, *arguments):
    result = studio(root, "eval", "--json", *arguments)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_the_figures(root):
    report = report_of(root)
    assert (report["accuracy"], report["misses"], report["errors"]) == (0.5, 2, 3)
    assert [case["status"] for case in report["cases"]] == ["right"] * 5 + ["miss"] * 2 + ["error"] * 3
    assert report["skills"]["fix"] == {"precision": 2 / 3, "recall": 1, "found": 2, "missed": 0, "extra": 1}
    assert (report["skills"]["pay"]["precision"], report["skills"]["pay"]["recall"]) == (1, 0.5)
    assert [(one["expect"], one["got"]) for one in report["confusions"]] == [
        ("key", "no skill"),
        ("pay", "fix"),
    ]
    assert report["families"] == {"easy": {"right": 2, "total": 2}, "hard": {"right": 0, "total": 1}}
    assert report["tiers"]["triggers"] == 6 / 8
    assert 0 < report["latency_ms"]["p50"] <= report["latency_ms"]["p95"]


def test_each_case_says_what_it_got_and_why(root):
    cases = report_of(root)["cases"]
    assert [cases[0][key] for key in ("message", "expect", "got", "ranked")] == [
        "a leak",
        ["fix"],
        ["fix"],
        ["fix", "pay"],
    ]
    assert "requires context stay" in cases[6]["why"]
    assert "did you mean 'fix'" in cases[7]["error"]


def test_agent_and_mode_serve_the_cases_that_name_none(root):
    (root / "more.jsonl").write_text(
        lines(("rent", ["rent"]), ("rent", [], {"agent": "main"}), ("pay leak", ["fix"]))
    )
    assert report_of(root, "more.jsonl", "--agent", "desk", "--mode", "single")["accuracy"] == 1


def test_exit_status(root):
    assert [studio(root, "eval", "--min-accuracy", share).exit_code for share in (0.5, 0.51, 90)] == [0, 1, 2]
    for arguments in (["missing.jsonl"], ["--agent", "nobody"], ["--skill", "fix"]):
        assert studio(root, "eval", *arguments).exit_code == 2
    for text, words in ((CASES + "{", "skills/checks/routing.jsonl:11:2"), ("\n", "no routing cases")):
        write_files(root, {"checks/routing.jsonl": text.encode()})
        result = studio(root, "eval", "--json")
        assert (result.exit_code, result.stdout) == (2, "") and words in result.stderr


def test_the_plain_report(root):
    output = studio(root, "eval").stdout
    for words in ("routing.jsonl:6", "expected pay, got fix", "pay → fix", "66.7%", "2 missed, 3 errors"):
        assert words in output


@pytest.mark.parametrize("arguments", [[], ["skills/checks/fix.json"], ["evals.json", "--skill", "fix"]])
def test_a_should_trigger_file_judges_only_its_skill(tmp_path, arguments):
    tests = {"pay for the leak": True, "pay": False, "pay up": True, "broken": False}
    text = json.dumps([{"query": query, "should_trigger": fires} for query, fires in tests.items()])
    write_files(tmp_path, SKILLS | {"checks/fix.json": text, "../evals.json": text})
    report = report_of(tmp_path, *arguments)
    assert [case["status"] for case in report["cases"]] == ["right", "right", "miss", "miss"]
    assert list(report["skills"]) == ["fix"]


@pytest.mark.parametrize(
    ("answer", "arguments", "status", "asked"),
    [
        ('{"skills": ["fix"]}', [], "right", 1),
        ('{"skills": ["pay"]}', [], "miss", 1),
        (ModelError("down"), [], "error", 1),
        ('{"skills": ["fix"]}', ["--local"], "miss", 0),
    ],
)
def test_only_ambiguous_cases_go_to_router_llm(root, monkeypatch, answer, arguments, status, asked):
    cases = lines(("a leak", ["fix"]), ("water everywhere", ["fix"]))
    write_files(root, {"studio.toml": '[agents.main]\nrouter_llm = "cheap"', "checks/routing.jsonl": cases})
    models = Scripted({ROUTER_STEP: answer})
    monkeypatch.setattr(Workspace, "live_models", lambda *_: models)
    assert [case["status"] for case in report_of(root, *arguments)["cases"]] == ["right", status]
    assert len(models.requests) == asked


def test_impact_compares_the_draft_with_what_is_saved(root):
    workspace, going = Workspace(root), threading.Event()
    impact, unsaved = ImpactAnalyzer(workspace, workspace.library()), workspace.draft.unsaved

    def moved():
        return [
            (one.effect, one.after.case.line)
            for one in impact.changes(workspace.draft.load_runnable(), going)
        ]

    unsaved["skills/fix.toml"] = 'triggers = ["leak", "hello"]'
    assert moved() == [("broken", 3), ("changed", 6)]
    unsaved.clear()
    assert moved() == []
    write_files(root, {"key.toml": 'triggers = "key"'})
    assert moved() == [("fixed", 7)]
    going.set()
    unsaved["skills/key.toml"] = 'triggers = "key"\nprompt = "Only the prompt differs, so no case is run."'
    assert moved() == []
    unsaved["skills/key.toml"] = 'triggers = "keys"'
    with pytest.raises(EvaluationCancelled):
        moved()


def test_no_case_is_run_while_the_author_types(root):
    workspace, stop, looks = Workspace(root), threading.Event(), []

    def is_typing():
        looks.append(1)
        if len(looks) == 2:
            stop.set()
        return True

    cases = iter(workspace_cases(workspace.library()).cases)
    with pytest.raises(EvaluationCancelled):
        evaluate_cancellable(workspace.router(workspace.library()), cases, stop, is_typing)
    assert next(cases).line == 2


def test_the_example_has_cases_for_every_skill_and_none_is_an_example(example):
    library = Loader(example / "skills").load()
    cases = workspace_cases(library).checked()
    examples = {fold(text).strip("?.!") for skill in library.entries for text in skill.spec.examples}
    assert len(cases) >= 60
    assert not examples & {fold(case.message).strip("?.!") for case in cases}
    routed = {name for name, skill in library.skills.items() if skill.spec.routing in ("match", "fallback")}
    assert {name for case in cases for name in case.expect} == routed | {
        library.config.context["stay"].obtain
    }


def test_the_example_routes_its_cases(example, encoder):
    report = evaluate(Loader(example / "skills").load())
    assert report.counts["error"] == 0
    assert report.accuracy >= 0.9, [(one.case.message, one.got) for one in report.wrong]


TAUGHT = {
    "fix.toml": 'examples = ["the tap is leaking", "my heater is broken", "the window will not close"]',
    "pay.toml": 'examples = ["I want to pay the bill", "which cards do you take", "send me an invoice"]',
    "training/real.jsonl": lines(("drip drip drip", ["fix"]), ("nice day", [])),
}


def test_taught_cases_are_listed_but_not_counted(tmp_path):
    taught = lines(("The tap is  leaking!", ["fix"]), ("nice day", []), ("which cards do you take", ["pay"]))
    write_files(tmp_path, TAUGHT | {"checks/routing.jsonl": taught})
    assert report_of(tmp_path)["accuracy"] is None
    assert studio(tmp_path, "eval", "--min-accuracy", 0.5).exit_code == 1
    write_files(tmp_path, {"checks/routing.jsonl": taught + lines(("send me an invoice now", []))})
    report = report_of(tmp_path)
    assert [case["taught"] for case in report["cases"]] == ["example", "training", "example", None]
    assert (report["accuracy"], report["total"], report["taught"], list(report["skills"])) == (
        0,
        1,
        3,
        ["pay"],
    )
    assert "0 of 1 case right, 1 missed, 3 taught cases not counted" in studio(tmp_path, "eval").stdout
    refusal = studio(tmp_path, "publish", "--min-accuracy", 0.5)
    assert refusal.exit_code == 1 and "1 of 1 routing case missed" in refusal.stdout


def test_each_trade_off_is_what_that_setting_gives(tmp_path):
    asked = [
        "the tap drips",
        "is the bill due",
        "my window",
        "cards",
        "broken invoice",
        "the tap",
        "close it",
    ]
    cases = lines(*((text, expect) for text in asked for expect in ([], ["fix"], ["pay"])))
    write_files(tmp_path, TAUGHT | {"checks/routing.jsonl": cases})
    rows = report_of(tmp_path)["trade_offs"]
    assert [row["min_confidence"] for row in rows if row["is_current"]] == [0.5] and len(rows) == 5
    for row in rows:
        write_files(tmp_path, {"studio.toml": f"[routing]\nmin_confidence = {row['min_confidence']}"})
        misses = [case for case in report_of(tmp_path)["cases"] if case["status"] == "miss"]
        wrong = sum(bool(set(case["got"]) - set(case["expect"])) for case in misses)
        assert (row["right"], row["wrong"], row["abstained"]) == (
            21 - len(misses),
            wrong,
            len(misses) - wrong,
        )
