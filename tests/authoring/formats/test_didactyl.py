import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from studio.events import Options
from studio.workspace import Workspace
from tests.support.cli import studio
from tests.support.files import write_files
from tests.support.scripted import Scripted, calls


def event(name, content="Help.", *tags, **envelope):
    return {"kind": 31123, "content": content, "tags": [["d", name], *map(list, tags)], **envelope}


PIPELINE = [
    event(
        "intake",
        "Sort the parcel and keep a note with memory_save.\n\n{{message}}",
        ("description", "Sorts parcels"),
        ("trigger", "dm"),
        ("filter", '{"from":"admin"}'),
        ("llm", "openai/small, cheap"),
        ("temperature", "0"),
        ("max_tokens", "64"),
    ),
    event(
        "weigh",
        "{{voice}}\n\nWeigh it.",
        ("trigger", "chain"),
        ("filter", "intake"),
        ("llm", "anthropic/large, best"),
        ("requires_tool", "memory_recall"),
        ("requires_skill", "voice"),
        ("chain_condition", '{"previous_output_contains": "heavy"}'),
    ),
    event("label", "Print the label.", ("trigger", "chain"), ("filter", "weigh"), ("max_tokens", "32")),
]
READY = {
    "fragments/voice.md": "You run the depot.",
    "studio.toml": '[agents.depot]\ntools = ["memory_save", "memory_recall"]\n[senders.admin]',
}


def imported(root, content, *options):
    file = root / "in.json"
    file.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return json.loads(studio(root, "import", file, "--json", *options).stdout)


def exported(root, *names):
    return json.loads(studio(root, "export", *names, "--format", "didactyl").stdout)


async def test_a_pipeline_imports_runs_and_exports_equal(workspace_of):
    workspace = workspace_of(READY)
    report = imported(workspace.root, PIPELINE)
    assert report["lacks"] == report["problems"] == report["skipped"] == []
    script = {
        "intake": [calls("memory_save", key="k", value="9 kg"), "Heavy"],
        "weigh": [calls("memory_recall"), "ok"],
    }
    models = Scripted(script)
    turn = workspace.turn("a crate", Options(sender="admin"), models=models)
    assert (await turn.wait()).reply == "label says hello"
    assert [
        (one.step, one.llm, one.temperature, one.max_tokens) for one in models.requests if not one.round
    ] == [
        ("intake", "openai/small, cheap", 0, 64),
        ("weigh", "anthropic/large, best", None, None),
        ("label", "cheap", None, 32),
    ]
    assert "9 kg" in turn.trace.steps["weigh"].calls[0].result
    assert turn.trace.steps["weigh"].started.plan.prompt.count("You run the depot.") == 1
    assert workspace.preview("a crate", Options(sender="stranger")).route.skills == ()
    assert exported(workspace.root, "intake", "weigh", "label") == PIPELINE


@pytest.mark.parametrize(
    "text",
    [
        "\n\n".join(map(json.dumps, PIPELINE)),
        "\ufeff" + "\r\n".join(map(json.dumps, PIPELINE)) + "\r\n",
        "\ufeff" + json.dumps(PIPELINE, indent=2).replace("\n", "\r\n"),
    ],
    ids=["lines", "lines from Windows", "an array from Windows"],
)
def test_any_layout_of_the_file_gives_the_same_skills(workspace_of, text):
    root = workspace_of({}).root
    imported(root, text.encode())
    assert exported(root, "intake", "weigh", "label") == PIPELINE


def test_import_says_what_the_workspace_lacks(workspace_of):
    lacks = imported(workspace_of({}).root, PIPELINE)["lacks"]
    assert {one["subject"] for one in lacks} == {"voice", "memory_save", "memory_recall", "admin"}


def test_a_clash_renames_and_references_follow(workspace_of):
    workspace = workspace_of(READY | {"desk/intake.toml": 'prompt = "Mine."'})
    report = imported(workspace.root, PIPELINE)
    assert [one["renamed_from"] for one in report["imported"]] == ["intake", None, None]
    skills = workspace.library().skills
    assert (skills["intake"].spec.prompt, skills["weigh"].spec.after) == ("Mine.", ("intake-2",))
    assert ["filter", "intake-2"] in exported(workspace.root, "weigh")["tags"]


def test_a_second_import_adds_nothing_unless_a_source_changed(workspace_of):
    workspace = workspace_of(READY)
    imported(workspace.root, PIPELINE)
    assert imported(workspace.root, PIPELINE)["imported"] == []
    changed = [PIPELINE[0] | {"content": "New."}, *PIPELINE[1:]]
    report = imported(workspace.root, changed)
    assert (report["imported"], [update["name"] for update in report["updates"]]) == ([], ["intake"])
    imported(workspace.root, changed, "--keep-both")
    assert workspace.library().skills["label-2"].spec.after == ("weigh-2",)


@pytest.mark.parametrize(
    "name", ["../../out", "/tmp/out", "studio", "STUDIO", ".hidden", "a\\b", "message", "x" * 400]
)
def test_no_name_leaves_the_folder_or_becomes_the_operators_file(workspace_of, name):
    workspace = workspace_of({})
    (one,) = imported(workspace.root, event(name))["imported"]
    assert one["renamed_from"] == name
    assert [skill.path for skill in workspace.library().entries] == [f"skills/{one['name']}.toml"]
    assert workspace.library().layout.operator == []


@pytest.mark.parametrize(
    "tags",
    [
        [("trigger", "cron"), ("filter", "0 * * * *")],
        [("trigger", "dm"), ("filter", '{"authors":["ab"]}')],
        [("trigger", "dm"), ("filter", "admin")],
        [("trigger", "chain"), ("filter", "a"), ("chain_condition", "{broken")],
    ],
)
def test_a_trigger_that_cannot_be_honoured_never_fires(workspace_of, tags):
    workspace = workspace_of({})
    assert (
        "cannot run here" in imported(workspace.root, event("odd", "Hi.", *tags))["imported"][0]["notes"][0]
    )
    spec = workspace.library().skills["odd"].spec
    assert (spec.routing, spec.after) == ("never", ())
    assert exported(workspace.root, "odd") == event("odd", "Hi.", *tags)


def test_an_edit_changes_only_its_tag_and_drops_the_signature(workspace_of):
    root, content = workspace_of({}).root, json.dumps({"description": "Old form", "template": "Hi.", "v": 1})
    signed = event(
        "old", content, ("seed", "7"), ("temperature", "0.50"), ("x", "y", "z"), id="1", sig="2", pubkey="3"
    )
    imported(root, signed)
    assert exported(root, "old") == signed
    file = root / "skills/old.toml"
    assert 'description = "Old form"\ntemperature = 0.5\nprompt = "Hi."' in file.read_text()
    file.write_text(file.read_text().replace("temperature = 0.5", "temperature = 1"))
    assert exported(root, "old") == event(
        "old", content, ("seed", "7"), ("temperature", "1"), ("x", "y", "z"), pubkey="3"
    )


def test_what_is_not_a_skill_is_skipped_with_its_line(workspace_of):
    lines = [
        json.dumps(event("kept", "New.", created_at=2)),
        json.dumps(event("kept", "Old.", created_at=1)),
        '{"kind": 31123, "content": "cut',
        json.dumps({"kind": 10123, "tags": []}),
        json.dumps(event("secret", "A" * 200, kind=31124)),
        json.dumps({"kind": 31123, "tags": [["description", "no name"]]}),
        json.dumps(event("half", "\ud800")),
        json.dumps(event("null", "Hi.", ("x", None))),
        "7",
    ]
    workspace = workspace_of({})
    report = imported(workspace.root, "\n".join(lines).encode())
    assert sorted(int(one["source"].rpartition(":")[2]) for one in report["skipped"]) == list(range(2, 10))
    assert {name: one.spec.prompt for name, one in workspace.library().skills.items()} == {"kept": "New."}


@pytest.mark.parametrize(
    "content", [b'[\n{"kind": 1},\n{"a" 1}]', b"[" * 100_000, b"\xff\xfe", b"", b'[{"kind": 1}']
)
def test_unreadable_input_is_refused_and_writes_nothing(workspace_of, content):
    root = workspace_of({}).root
    (root / "in.json").write_bytes(content)
    result = studio(root, "import", root / "in.json")
    assert (result.exit_code, list((root / "skills").iterdir())) == (2, [])
    assert "in.json" in result.stderr


def test_every_example_skill_comes_back_with_the_same_keys(example, workspace_of):
    workspace, mine = workspace_of({}), Workspace(example).library()
    imported(workspace.root, exported(example, "--all"))
    assert {one.name: one.spec for one in workspace.library().entries} == {
        one.name: one.spec for one in mine.entries
    }


TAG_NAMES = (
    "description trigger filter llm temperature max_tokens requires_tool requires_skill chain_condition scope"
)
VALUES = [
    "dm",
    "chain",
    "a b",
    "0.70",
    "-1",
    "200",
    '{"from":"admin"}',
    '{"not":{"tool_succeeded":"t"}}',
    "",
    "é\r\n",
]


@given(
    st.text(),
    st.lists(
        st.tuples(st.sampled_from(TAG_NAMES.split()), st.sampled_from(VALUES)) | st.lists(st.text(max_size=5))
    ),
)
def test_any_event_exports_equal(content, tags):
    with tempfile.TemporaryDirectory() as scratch:
        write_files(root := Path(scratch), {})
        imported(root, event("any", content, *tags))
        assert exported(root, "any") == event("any", content, *tags)


def test_a_bundle_imports_and_its_prerequisite_becomes_a_context_key(workspace_of):
    bundle = {
        "capability": "lost-luggage",
        "triggers": "my suitcase",
        "requires": "a confirmed flight",
        "prompt_fragment": "Trace the {{bag}}.",
        "tools": ["trace_bag"],
        "owner": "ops",
    }
    workspace = workspace_of({})
    assert {one["subject"] for one in imported(workspace.root, bundle)["lacks"]} == {
        "trace_bag",
        "confirmed_flight",
    }
    config = "[agents.desk]\ntools = 'trace_bag'\n[tools.trace_bag]\nreturns = 1\n[context.confirmed_flight]"
    write_files(workspace.root, {"studio.toml": config})
    assert workspace.preview("where is my suitcase?").route.skills == ()
    plan = workspace.preview("where is my suitcase?", Options(context={"confirmed_flight": "X1"})).plan
    assert (plan.fragments[0].text, plan.tools) == ("Trace the {{bag}}.", ("trace_bag",))


@pytest.mark.parametrize(
    ("config", "written", "llm"),
    [
        (
            '[agents.a]\nllm = "house"\n[models]\nhouse = "local, groq/x"',
            "llama-4, house",
            "groq/llama-4, house",
        ),
        ('[providers.lab]\ntype = "openai"\napi_base = "http://127.0.0.1:1"', "mistral", "lab/mistral"),
        ("", "claude-haiku-4-5,cheap", "anthropic/claude-haiku-4-5, cheap"),
        ("", "o3", "openai/o3"),
    ],
)
def test_a_bare_model_is_the_default_providers_and_exports_as_it_came(workspace_of, config, written, llm):
    workspace, skill = workspace_of({"studio.toml": config}), event("ask", "Help.", ("llm", written))
    imported(workspace.root, skill)
    assert workspace.library().skills["ask"].spec.llm == llm
    assert exported(workspace.root, "ask") == skill


async def test_the_direct_answer_of_a_chains_first_skill_reaches_the_user(workspace_of):
    chain = [
        event("desk", "Answer.", ("trigger", "dm")),
        event("log", "Log it.", ("trigger", "chain"), ("filter", "desk")),
    ]
    workspace = workspace_of({})
    imported(workspace.root, chain)
    finished = await workspace.turn(
        "Open today?", models=Scripted({"desk": "Until six.", "log": "Logged."})
    ).wait()
    assert finished.reply.split("\n\n") == ["Until six.", "Logged."]
    assert exported(workspace.root, "desk", "log") == chain
