import json
import tempfile
import tomllib
from pathlib import Path

import jsonschema
import pytest
import skills_ref
import tomli_w
from hypothesis import given, strategies as st

from studio.authoring.formats.agent_skills import _digest
from studio.workspace import Workspace
from tests.support.cli import studio
from tests.support.files import write_files
from tests.support.skill_md_forms import FORMS, skill_md


def files_of(root):
    return {
        file.relative_to(root / "skills").as_posix(): file.read_bytes()
        for file in (root / "skills").rglob("*")
        if file.is_file()
    }


def imported(root, source):
    write_files(root, {})
    return json.loads(studio(root, "import", source, "--json").stdout)


def round_trip(scratch, files, name):
    write_files(scratch / "a", files)
    result = studio(scratch / "a", "export", name, "--format", "skill-md", "--out", scratch / "out")
    assert result.exit_code == 0, result.stderr
    (folder,) = (scratch / "out").iterdir()
    assert skills_ref.validate(folder) == []
    imported(scratch / "b", folder)
    return files_of(scratch / "b")


def test_the_example_exports_strictly_and_comes_back_unchanged(example, tmp_path):
    assert (
        studio(example, "export", "--all", "--format", "skill-md", "--out", tmp_path / "out").exit_code == 0
    )
    assert [error for folder in (tmp_path / "out").iterdir() for error in skills_ref.validate(folder)] == []
    body = (tmp_path / "out/checkout/SKILL.md").read_text().split("---")[2]
    assert (example / "skills/fragments/no-guessing.md").read_text() in body
    assert imported(example, tmp_path / "out")["imported"] == []
    imported(tmp_path / "other", tmp_path / "out")
    texts = [
        {name: one.document.text for name, one in Workspace(root).library().named.items()}
        for root in (example, tmp_path / "other")
    ]
    assert texts[0] == texts[1]


@pytest.mark.parametrize("form", [form for form, (text, _) in FORMS.items() if isinstance(text, str)])
def test_each_form_exports_strictly_and_comes_back_unchanged(tmp_path, form):
    files = {"tides/SKILL.md": FORMS[form][0].encode(), "tides/data/a.bin": b"\0\r\n"}
    assert round_trip(tmp_path, files, "tides") == files


def test_our_keys_and_included_text_come_back_with_an_agent_skill(tmp_path):
    files = {
        "Tides/SKILL.md": b"No front matter.",
        "Tides/skill.toml": b'include = "sea/units"',
        "fragments/sea/units.md": b"m",
    }
    assert round_trip(tmp_path, files, "Tides") == files


@given(
    st.text(max_size=1100) | st.text("-: \n#'\"\\a\x85\u2028", max_size=12), st.text("-\r\n é{a", max_size=12)
)
def test_any_skill_exports_strictly_and_comes_back_unchanged(description, prompt):
    text = tomli_w.dumps({"description": description, "prompt": prompt.replace("{{", "{")})
    with tempfile.TemporaryDirectory() as scratch:
        files = {"Book_Flight.toml": text.encode()}
        assert round_trip(Path(scratch), files, "Book_Flight") == files


def test_standard_output_is_a_whole_export_wherever_it_is_saved(example, tmp_path):
    text = studio(example, "export", "maintenance", "--format", "skill-md").stdout
    (tmp_path / "SKILL.md").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    write_files(tmp_path / "other", {"fragments/no-guessing.md": "Other words."})
    imported(tmp_path / "other", tmp_path / "SKILL.md")
    original = (example / "skills/guest/maintenance.toml").read_text()
    assert (tmp_path / "other/skills/maintenance.toml").read_text() == original.replace(
        "no-guessing", "no-guessing-2"
    )


def test_an_edited_export_keeps_the_edit_and_the_preconditions(example, tmp_path):
    studio(example, "export", "maintenance", "--format", "skill-md", "--out", tmp_path / "maintenance")
    with (tmp_path / "maintenance/SKILL.md").open("a") as file:
        file.write("Apologise.\n")
    imported(example, tmp_path / "maintenance")
    spec = Workspace(example).library().skills["maintenance-2"].spec
    assert (spec.prompt.endswith("Apologise.\n"), spec.requires, spec.include) == (True, ("stay",), ())


def test_a_collection_reports_all_that_it_renamed_skipped_or_left_out(tmp_path):
    source = tmp_path / "theirs/skills"
    write_files(
        source.parent,
        {
            ".claude/tides/SKILL.md": skill_md(),
            "more/tides/SKILL.md": skill_md(body="Other."),
            "more/tides/.env": "A=b",
            "more/tides/inner/skill.md": "Nested.",
            "more/tides/inner/notes.md": "Notes.",
            "guest/SKILL.md": "Named like a folder of ours.",
            "bad/SKILL.md": b"\xff",
            "empty/SKILL.md": "",
        },
    )
    (tmp_path / "private.md").write_text("private")
    (source / "guest/link.md").symlink_to(tmp_path / "private.md")
    (source / "loop").symlink_to(source)
    (source / "linked").mkdir()
    (source / "linked/SKILL.md").symlink_to(tmp_path / "private.md")
    write_files(tmp_path / "ours", {"guest/hello.toml": 'description = "Hello."'})
    report = imported(tmp_path / "ours", source)
    renames = {one["name"]: one["renamed_from"] for one in report["imported"]}
    assert renames == {"tides": None, "tides-2": "tides", "inner": None, "guest-2": "guest"}
    skipped = {Path(one["source"]).relative_to(source).parts[0] for one in report["skipped"]}
    assert skipped == {"bad", "empty", "linked", "loop"}
    notes = " ".join(note for one in report["imported"] for note in one["notes"])
    assert ".env" in notes and "link.md" in notes
    files = files_of(tmp_path / "ours")
    nested = {"tides-2/inner/notes.md", "tides-2/inner/skill.md"}
    assert files.keys() == {
        "guest/hello.toml",
        *nested,
        *(f"{name}/SKILL.md" for name in renames.keys() - {"inner"}),
    }
    assert b"name: tides-2" in files["tides-2/SKILL.md"]


def test_a_lone_file_brings_its_neighbours_only_from_a_folder_of_its_name(tmp_path):
    for folder, expected in (("Downloads", 1), ("tides", 2)):
        write_files(tmp_path, {f"{folder}/SKILL.md": skill_md(), f"{folder}/other.pdf": "x"})
        imported(tmp_path / folder, tmp_path / "skills" / folder / "SKILL.md")
        assert len(files_of(tmp_path / folder)) == expected


def test_carried_fragments_cannot_leave_the_folder(tmp_path):
    text = (
        "---\nname: a\nmetadata:\n  skill-studio-fragment-../../../out: x\n  skill-studio-digest: {}\n---\n"
    )
    (tmp_path / "a.md").write_text(text.format(_digest({"name": "a"}, "")))
    imported(tmp_path / "ws", tmp_path / "a.md")
    assert files_of(tmp_path / "ws").keys() == {"a.toml", "fragments/skill/skill/skill/out.md"}


@pytest.mark.parametrize("format", ["skill-md", "didactyl"])
def test_an_export_holds_no_key_and_replaces_no_file(workspace_of, format):
    root = workspace_of({"a.toml": 'prompt = "Use made-up-secret."', "b.toml": 'prompt = "Hi."'}).root
    (root / ".env").write_text("LAB_KEY=made-up-secret")
    refused = studio(root, "export", "a", "--format", format)
    assert (refused.exit_code, "made-up-secret" in refused.output) == (1, False)
    (root / "mine.md").write_text("mine")
    command = ("export", "b", "--format", format, "--out", root / "mine.md")
    assert (studio(root, *command).exit_code, (root / "mine.md").read_text()) == (2, "mine")
    assert studio(root, *command, "--force").exit_code == 0


@pytest.mark.parametrize(
    ("kind", "files"), [("skill", "[ahg]*/*.toml"), ("studio", "studio.toml"), ("scenario", "checks/*.toml")]
)
def test_the_json_schemas_accept_the_example_and_reject_a_slip(example, kind, files):
    validator = jsonschema.Draft202012Validator(json.loads(studio(example, "schema", kind).stdout))
    validator.check_schema(validator.schema)
    values = [tomllib.loads(file.read_text()) for file in (example / "skills").glob(files)]
    assert values and [error.message for value in values for error in validator.iter_errors(value)] == []
    assert not validator.is_valid(values[0] | {"trigers": []})
