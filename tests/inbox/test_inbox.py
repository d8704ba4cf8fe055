import json
import tomllib

import numpy as np
import pytest
from hypothesis import given, strategies as st

from studio.authoring.editing.buffers import Buffers
from studio.errors import InputError
from studio.inbox import grouping, vectors
from studio.inbox.accuracy import Baseline
from studio.inbox.analysis import analyse
from studio.inbox.labelling import Labeller
from studio.inbox.message_groups import duplicate_key
from studio.inbox.suggest import MODEL_WRITTEN, Suggester, with_model_examples
from studio.inbox.undo import UndoStack
from studio.routing.intent.linear_algebra import unit
from studio.sessions.sql.store import Store
from studio.traffic.messages import UserMessage
from studio.traffic.source import Source
from tests.support.cli import studio
from tests.support.scripted import Scripted
from tests.support.traffic import PARKING, SERVED, SKILLS, write_export


@pytest.fixture
def workspace(workspace_of):
    return workspace_of(SKILLS)


def analysed(workspace, messages):
    labeller = Labeller.of(workspace)
    messages = [UserMessage(*said) if isinstance(said, tuple) else UserMessage(said) for said in messages]
    return analyse(workspace.router(labeller.library), messages, labeller.labels)


def files(workspace):
    paths = (path for path in (workspace.root / "skills").rglob("*.*") if "/." not in str(path))
    return {path.name: path.read_text() for path in paths if path.is_file()}


def test_the_command_finds_the_missing_topic(workspace, encoder):
    found = json.loads(studio(workspace.root, "inbox", write_export(workspace.root), "--json").stdout)
    assert (found["messages"], found["skills"]) == (20, {"repairs": 2, "billing": 1})
    topic = found["topics"][0]
    assert "parking" in topic["name"]
    assert (topic["size"], sorted(topic["messages"])) == (16, sorted(PARKING))
    assert found["distinct"] < 20
    assert "20 messages, 15.0% covered" in studio(workspace.root, "inbox", "export.csv").stdout


def test_a_label_with_no_skill_is_a_topic_and_one_that_disagrees_is_doubtful(workspace):
    analysis = analysed(workspace, [("any spa?", ("Spa_Booking",)), (SERVED[0], ("BILLING",))])
    assert [(topic.name, topic.is_label) for topic in analysis.topics] == [("Spa_Booking", True)]
    assert [entry.doubt for entry in analysis.doubtful] == ["labelled billing"]


def test_a_new_skill_gains_on_messages_that_it_never_saw_and_can_be_undone(workspace):
    before, undo = files(workspace), UndoStack(Buffers(workspace.draft))
    baseline = Baseline(workspace.router(workspace.library()))
    undo.apply(Labeller.of(workspace).new_skill("parking", analysed(workspace, PARKING).entries))
    after, written = Labeller.of(workspace), files(workspace)
    held = after.labels.held_out()
    assert len(held) in (4, 5)
    assert not any(case.message in written["parking.toml"] + written["messages.jsonl"] for case in held)
    effect = baseline.effect_of(workspace.router(after.library), held)
    assert (effect.before, effect.after) == (0, len(held))
    assert not analysed(workspace, PARKING).topics
    undo.undo()
    assert files(workspace) == before


def test_labels_are_redacted_and_relabelled_where_they_stand(workspace):
    said = [f"{text}, ring 07700 900123 or ann@corp.example.org" for text in PARKING]
    entries, undo = analysed(workspace, said).entries, UndoStack(Buffers(workspace.draft))
    for skills in ((), ("billing",)):
        undo.apply(Labeller.of(workspace).label([(entry, skills) for entry in entries]))
    written = files(workspace)
    lines = (written["messages.jsonl"] + written["inbox.jsonl"]).splitlines()
    assert [json.loads(line)["expect"] for line in lines] == [["billing"]] * len(said)
    assert not any("900123" in line or "ann@" in line for line in lines)


def test_undo_keeps_a_later_edit(workspace):
    undo = UndoStack(Buffers(workspace.draft))
    undo.apply(Labeller.of(workspace).label([(entry, ()) for entry in analysed(workspace, PARKING).entries]))
    with (workspace.root / "skills/training/messages.jsonl").open("a") as file:
        file.write('{"message": "mine", "expect": []}\n')
    with pytest.raises(InputError, match="edited after"):
        undo.undo()
    assert "mine" in files(workspace)["messages.jsonl"]


def test_a_kept_result_is_the_same_and_lasts_until_the_skills_change(workspace, monkeypatch, tmp_path):
    monkeypatch.setenv("STUDIO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(grouping, "_CACHED_FROM", 1)
    first, second = (json.dumps(analysed(workspace, SERVED + PARKING).as_json()) for _ in range(2))
    [kept] = (tmp_path / "cache/inbox").iterdir()
    assert first == second and "parking" not in kept.read_text()
    (workspace.root / "skills/parking.toml").write_text('triggers = ["parking"]')
    assert analysed(workspace, SERVED + PARKING).covered == len(SERVED + PARKING)


def test_more_messages_than_the_sample_still_fall_into_their_topics(monkeypatch):
    monkeypatch.setattr(vectors, "_SAMPLE", 60)
    chance = np.random.default_rng(1)
    points = np.repeat(chance.normal(size=(12, 64)), 50, axis=0) + chance.normal(size=(600, 64)) / 2
    found = vectors.clusters(unit(points.astype(np.float32)), 0.55)
    assert sorted(map(sorted, found)) == [list(range(start, start + 50)) for start in range(0, 600, 50)]


async def test_a_suggestion_is_scored_on_what_the_model_did_not_see(workspace_of, loopback):
    workspace = workspace_of(SKILLS | {"studio.toml": loopback.provider()})
    loopback.answer(json.dumps({"name": "Car parking", "description": "Parking.", "prompt": "Use {{x}}."}))
    labeller, before = Labeller.of(workspace), files(workspace)
    suggester = Suggester(labeller, workspace.model_client(labeller.library), "lab/model")
    proposal = await suggester.skill_for(analysed(workspace, PARKING).topics[0])
    assert proposal.effect.fixed and not proposal.effect.broken
    assert not any(now.case.message in str(loopback.requests[0]) for _, now in proposal.effect.results)
    assert '+description = "Parking."' in proposal.diff["skills/car-parking.toml"]
    assert files(workspace) == before


async def test_suggested_examples_show_what_they_break_and_a_description_hides_its_cases(workspace_of):
    cases = [(text, ["billing"]) for text in PARKING[:4]] + [("pool open", [])]
    lines = "".join(json.dumps({"message": text, "expect": expect}) + "\n" for text, expect in cases)
    examples = [
        "any car parking space",
        "car parking space here",
        "pool open now",
        "send me the invoice",
    ]
    models = Scripted({"suggest": json.dumps({"examples": examples})})
    workspace = workspace_of(SKILLS | {"checks/routing.jsonl": lines}, models=models)
    labeller = Labeller.of(workspace)
    suggester = Suggester(labeller, workspace.model_client(labeller.library), "cheap")
    proposal = await suggester.examples_for(labeller.library.skills["billing"])
    assert [result.case.message for result in proposal.effect.broken] == ["pool open"]
    assert "".join(proposal.diff["skills/billing.toml"]).count(MODEL_WRITTEN) == 3
    models.script = {"suggest": json.dumps({"description": "Invoices and car parking"})}
    proposal = await suggester.description_for(labeller.library.skills["billing"])
    asked, scored = (
        models.requests[-1].messages[-1].content,
        [now.case.message for _, now in proposal.effect.results],
    )
    assert (
        [text in asked for text in PARKING[:4]]
        == [text not in scored for text in PARKING[:4]]
        == [False, True] * 2
    )


@pytest.mark.parametrize(
    "text",
    [
        "",
        'examples = "a"\n',
        "examples = []\n",
        'examples = ["a"] # x\n',
        'examples = [\n "a" # one, two\n]\n',
    ],
)
def test_model_written_examples_join_any_list(text):
    edited = with_model_examples(['say "b"'], text)
    assert tomllib.loads(edited)["examples"] == ["a"] * ('"a"' in text) + ['say "b"']
    assert f'",  {MODEL_WRITTEN}\n' in edited


@given(st.text(max_size=40), st.integers(10**9, 10**12))
def test_redaction_leaves_a_messages_key_as_it_was(words, number):
    assert duplicate_key(f"{words} call {number}") == duplicate_key(f"{words} call {'5' * len(str(number))}")


async def test_stored_turns_have_figures_and_open_whole(workspace_of, store_url):
    failing = {"billing": RuntimeError("down")}
    workspace, store = workspace_of(SKILLS, models=Scripted(failing, cost=0.25)), Store(store_url)
    for conversation in (store.new(), workspace.session()):
        for message in (SERVED[0], SERVED[2]):
            async for _ in workspace.turn(message, conversation=conversation):
                pass
    store.close()
    for location in (store_url, None):
        found = json.loads(studio(workspace.root, "inbox", *filter(None, [location]), "--json").stdout)[
            "turns"
        ]
        assert (found["turns"], found["failed"], found["skills"]["repairs"]["cost"]) == (2, 1, 0.25)
        source = Source(workspace.sessions_folder, location)
        first, second = source.read()
        assert second.history[0].content == first.text == source.conversation(second.turn).turns[0].message


def test_eval_and_import_read_the_same_files(workspace):
    rows = ["the tap drips badly;Repairs", "any parking? ring 07700 900123;Parking", "lovely weather;none"]
    (file := workspace.root / "labelled.csv").write_text("\n".join(["text;intent", *rows]))
    cases = json.loads(studio(workspace.root, "eval", file, "--json").stdout)["cases"]
    assert [(case["expect"], case["line"]) for case in cases] == [(["repairs"], 2), (["Parking"], 3), ([], 4)]
    assert "1 imported, 2 training messages added" in studio(workspace.root, "import", file).stdout
    written = files(workspace)
    assert "any parking?" in written["Parking.toml"] and "900123" not in written["Parking.toml"]
    assert studio(workspace.root, "import", file).exit_code == 0 and files(workspace) == written
    assert "has no labels" in studio(workspace.root, "eval", write_export(workspace.root)).stderr
