import errno
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from studio.authoring.editing.buffers import Buffers, ConflictError
from studio.authoring.editing.changes import Change
from studio.authoring.editing.line_endings import encode_like
from studio.errors import InputError
from studio.library.loader import Loader
from studio.library.toml.edit import add_to_list
from studio.text import plain_line_ends

A = "skills/a.toml"
add_example = partial(add_to_list, key="examples", item="hi")


@pytest.fixture
def buffers(workspace_of):
    return Buffers(workspace_of({"a.toml": "priority = 1\n", "b.toml": "priority = 1\n"}).draft)


@pytest.fixture
def file(buffers):
    return buffers.loader.folder.file(A)


def reopened(buffers):
    return Buffers(Loader(buffers.loader.folder.path))


def fill_disk(monkeypatch, after=0):
    writes, fsync = iter(range(after)), os.fsync

    def full(descriptor):
        if next(writes, None) is None:
            monkeypatch.setattr(os, "fsync", fsync)
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)


def test_typed_text_is_the_draft_until_it_is_saved(buffers, file):
    buffers.type(A, "priority = 2\n")
    assert buffers.loader.load().skills["a"].spec.priority == 2
    assert file.read_text() == "priority = 1\n"
    buffers.save(A)
    assert file.read_text() == "priority = 2\n"
    assert not buffers.loader.unsaved


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"\xef\xbb\xbf# c\r\nreply = true\r\n", b'\xef\xbb\xbf# c\r\nreply = true\r\nexamples = ["hi"]\r\n'),
        (b"# a\n# b\r\nreply = true\r\n", b'# a\n# b\r\nreply = true\r\nexamples = ["hi"]\r\n'),
    ],
)
def test_a_file_keeps_its_byte_order_mark_and_line_ends(buffers, file, before, after):
    file.write_bytes(before)
    buffers.change(A, add_example)
    assert file.read_bytes() == after


@given(st.text("ab\r\n\f\u2028é"), st.text("ab\n\f"), st.booleans())
def test_line_ends_survive_a_round_trip(old, new, marked):
    original = old.encode("utf-8-sig" if marked else "utf-8")
    assert encode_like(plain_line_ends(old), original) == original
    assert plain_line_ends(encode_like(new, original).decode("utf-8-sig")) == new


def test_a_change_is_saved_without_the_text_that_was_unsaved(buffers, file):
    buffers.type(A, "priority = 2\n")
    buffers.change(A, add_example)
    assert file.read_text() == 'priority = 1\nexamples = ["hi"]\n'
    assert buffers.loader.unsaved == {A: 'priority = 2\nexamples = ["hi"]\n'}
    assert not buffers.open(A).conflict


def test_a_clean_buffer_follows_the_disk(buffers, file):
    buffers.open(A)
    file.write_text("priority = 33\n")
    buffers.sync()
    assert buffers.open(A).text == "priority = 33\n"
    file.unlink()
    buffers.sync()
    assert buffers.get(A) is None


def test_looking_at_a_file_that_does_not_exist_changes_nothing(buffers):
    buffers.open("skills/studio.toml")
    buffers.sync()
    assert buffers.get("skills/studio.toml").text == ""
    assert not buffers.loader.unsaved


def test_unsaved_text_outlives_its_file(buffers, file):
    buffers.type(A, "priority = 2\n")
    file.unlink()
    buffers.sync()
    buffers.save(A)
    assert file.read_text() == "priority = 2\n"


@pytest.mark.parametrize(
    ("choice", "kept", "copied"), [("keep_mine", "mine", "theirs"), ("revert", "theirs", "mine")]
)
def test_a_conflict_loses_neither_side(buffers, file, choice, kept, copied):
    buffers.type(A, "mine")
    file.write_text("theirs")
    with pytest.raises(ConflictError):
        buffers.save(A)
    assert file.read_text() == "theirs"
    copy = getattr(buffers, choice)(A)
    assert (file.read_text(), buffers.open(A).text, Path(copy).read_text()) == (kept, kept, copied)


def test_a_full_disk_leaves_file_and_buffer_as_they_were(buffers, file, monkeypatch):
    buffers.type(A, "priority = 2\n")
    fill_disk(monkeypatch)
    with pytest.raises(OSError, match="No space"):
        buffers.save(A)
    assert file.read_text() == "priority = 1\n"
    assert sorted(os.listdir(file.parent)) == ["a.toml", "b.toml"]
    assert buffers.open(A).unsaved


def test_a_change_to_several_files_is_taken_back_if_one_fails(buffers, file, monkeypatch):
    fill_disk(monkeypatch, after=2)
    with pytest.raises(OSError, match="No space"):
        buffers.apply(Change(dict.fromkeys([A, "skills/new/c.toml", "skills/b.toml"], add_example)))
    assert {one.name: one.read_text() for one in file.parent.iterdir()} == dict.fromkeys(
        ["a.toml", "b.toml"], "priority = 1\n"
    )
    assert buffers.open(A).text == "priority = 1\n"


def test_a_read_only_file_is_not_replaced(buffers, file):
    file.chmod(0o444)
    buffers.type(A, "priority = 2\n")
    with pytest.raises(PermissionError, match="read-only"):
        buffers.save(A)
    assert file.read_text() == "priority = 1\n"


def test_what_could_not_be_read_back_is_not_saved(buffers):
    buffers.type(A, "#" + "語" * 700_000)
    with pytest.raises(InputError, match="larger than 2 MB"):
        buffers.save(A)


@pytest.mark.parametrize("path", [".env", "skills/../.env", "skills//etc/passwd", "skills/binary.md"])
def test_only_text_inside_skills_opens(buffers, file, path):
    file.with_name("binary.md").write_bytes(b"\xff\xfe")
    with pytest.raises(InputError, match=r"not inside skills|not UTF-8"):
        buffers.open(path)


def test_a_linked_skill_is_saved_through_its_link_but_a_linked_resource_is_not_shown(workspace_of, tmp_path):
    buffers = Buffers(workspace_of({"pdf/SKILL.md": ""}).draft)
    (target := tmp_path / "elsewhere").write_text("")
    for name in ("linked.toml", "pdf/notes.md"):
        (tmp_path / "skills" / name).symlink_to(target)
    buffers.change("skills/linked.toml", add_example)
    assert target.read_text() == 'examples = ["hi"]\n'
    with pytest.raises(InputError, match="links outside"):
        buffers.open("skills/pdf/notes.md")


def test_unsaved_text_survives_a_killed_process(buffers, file):
    script = (
        "import os, sys, pathlib; from studio.authoring.editing.buffers import *;"
        "b = Buffers(Loader(pathlib.Path(sys.argv[1])));"
        f"b.type({A!r}, 'priority = 2'); b.autosave.write(b.unsaved()); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, file.parent]).returncode == 9
    assert buffers.recover() == [A]
    assert buffers.open(A).text == "priority = 2"
    buffers.save(A)
    buffers.autosave.close(buffers.unsaved())
    assert reopened(buffers).recover() == []


def test_a_second_studio_leaves_the_first_ones_text_alone(buffers, file):
    buffers.type(A, "mine")
    buffers.autosave.write(buffers.unsaved())
    assert reopened(buffers).recover() == []
    buffers.autosave.close(buffers.unsaved())
    file.write_text("changed meanwhile")
    later = reopened(buffers)
    assert later.recover() == [A]
    assert later.open(A).conflict
    later.autosave.close({})


def test_deletions_are_undone_newest_first_with_their_unsaved_text(workspace_of):
    files = {"a.toml": b"\xef\xbb\xbf# c\r\n", "pdf/SKILL.md": "Read.", "pdf/assets/x.bin": b"\0\xff"}
    buffers = Buffers(workspace_of(files).draft)
    folder = buffers.loader.folder.path
    buffers.type(A, "# typed")
    buffers.delete(A)
    buffers.delete("skills/pdf")
    assert not list(folder.iterdir())
    assert not buffers.loader.load().entries
    later = reopened(buffers)
    assert [later.undelete(), later.undelete()] == ["skills/pdf", A]
    assert [(folder / name).read_bytes() for name in ("a.toml", "pdf/assets/x.bin")] == [
        files["a.toml"],
        b"\0\xff",
    ]
    assert later.loader.unsaved == {A: "# typed"}
    with pytest.raises(InputError, match="nothing has been deleted"):
        later.undelete()


def test_undoing_a_deletion_never_overwrites(buffers, file):
    buffers.delete(A)
    file.write_text("new")
    with pytest.raises(InputError, match="exists again"):
        buffers.undelete()
    assert file.read_text() == "new"
