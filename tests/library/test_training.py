"""The labelled messages in skills/training/: reading, validating, releasing and writing them."""

import json

import pytest

from studio.authoring.editing.buffers import Buffers
from studio.authoring.editing.file_tree import outline
from studio.authoring.editing.training import teach
from studio.authoring.language.refactoring import rename
from studio.errors import InputError

SKILLS = {
    "refund.toml": 'triggers = ["refund"]',
    "step.toml": 'route = "never"',
    "pay.toml": 'triggers = ["pay"]',
}
PATH = "skills/training/messages.jsonl"


def lines(*labels):
    return "".join(json.dumps({"message": text, "expect": expect}) + "\n" for text, expect in labels)


def labels(library):
    return [(case.message, list(case.expect)) for case in library.training]


def test_training_files_teach_and_checks_never_do(workspace_of):
    taught = [("money back", ["refund"]), ("lovely weather", [])]
    files = {"training/a.jsonl": "\ufeff" + lines(*taught).replace("\n", "\r\n\r\n")}
    library = workspace_of(SKILLS | files | {"checks/routing.jsonl": lines(("held out", ["pay"]))}).library()
    assert labels(library) == taught and not library.errors
    assert [node.path for node in outline(library)["training"]] == ["skills/training/a.jsonl"]


@pytest.mark.parametrize(
    ("line", "severity", "words"),
    [
        ('{"message": "x", "expect": ["refnud"]}', "error", "did you mean 'refund'"),
        ('{"message": "x", "expect": [],}', "error", "remove the comma"),
        ('{"message": "x"}', "error", '"expect" is missing'),
        ('{"message": " ", "expect": []}', "error", "empty"),
        ('{"message": "x", "expect": [], "agent": "nobody"}', "error", "unknown agent"),
        ('{"message": "x", "expect": ["step"]}', "warning", "teaches nothing"),
        ('{"message": "Bill me!", "expect": []}', "warning", "messages.jsonl:3 labels this message pay"),
    ],
)
def test_a_bad_line_is_named_and_the_others_still_teach(workspace_of, line, severity, words):
    text = lines(("money back", ["refund"])) + line + "\n" + lines(("bill me", ["pay"]))
    library = workspace_of(SKILLS | {"training/messages.jsonl": text}).draft.load()
    (problem,) = [problem for problem in library.diagnostics if problem.path == PATH]
    assert (problem.line, problem.severity) == (2, severity) and words in problem.message
    assert ("bill me", ["pay"]) in labels(library) and ("Bill me!", []) not in labels(library)


def test_a_file_in_another_format_is_pointed_out(workspace_of):
    library = workspace_of(SKILLS | {"training/log.csv": "message,skill"}).library()
    assert any("log.jsonl" in problem.message for problem in library.diagnostics)


def test_they_are_part_of_the_version_and_of_a_release(workspace_of):
    workspace = workspace_of(SKILLS)
    before = workspace.draft.load().version
    Buffers(workspace.draft).apply(teach(workspace.draft.load(), [("money back", ["refund"])]))
    assert workspace.draft.load().version != before
    name = workspace.releases.publish(workspace.draft.load(), "")
    (workspace.root / PATH).unlink()
    assert labels(workspace.release(name)) == [("money back", ["refund"])]


def test_teaching_relabels_in_place_and_labels_follow_a_rename(workspace_of):
    old = '{"message": "Money back?", "expect": ["pay"], "id": 7}\n'
    workspace = workspace_of(SKILLS | {"training/old.jsonl": old})
    buffers = Buffers(workspace.draft)
    buffers.apply(teach(workspace.draft.load(), [("money  back", ["refund"]), ("a refund\njoke", [])]))
    buffers.apply(rename(workspace.draft, "skills/refund.toml", "returns"))
    assert labels(workspace.draft.load()) == [("a refund\njoke", []), ("Money back?", ["returns"])]
    assert json.loads((workspace.root / "skills/training/old.jsonl").read_text())["id"] == 7


def test_many_messages_fill_several_files(workspace_of):
    workspace = workspace_of(SKILLS)
    Buffers(workspace.draft).apply(teach(workspace.draft.load(), [(f"{n:x<9000}", []) for n in range(300)]))
    library = workspace.draft.load()
    assert (len(library.training), len(library.layout.training), library.errors) == (300, 3, {})


@pytest.mark.parametrize("label", [("x", ["nothing"]), ("x", ["step"]), (" ", [])])
def test_a_label_that_cannot_teach_is_refused(workspace_of, label):
    with pytest.raises(InputError):
        teach(workspace_of(SKILLS).library(), [label])
