import os
import signal
import sys

import pytest

from studio.authoring.editing.buffers import Buffers
from studio.authoring.editing.file_tree import outline
from studio.authoring.editing.new_files import SKILL, STEP, TEMPLATES, TemplateValues, create
from studio.authoring.language.refactoring import duplicate, rename
from studio.authoring.language.symbols import Symbol, definition, symbol_at, usages
from studio.authoring.lint.check_files import check_file_problems
from studio.errors import InputError
from studio.library.loader import Loader

# @ is a reference to the skill; a plain `faq` is only the same word.
FILES = {
    "studio.toml": """
        [agents.faq]
        prompt = "{{@}} faq"
        tools = "look_up"
        [tools.look_up]
        handler = "tools:look_up"
    """,
    "tools.py": "import os\n\nasync def look_up(): ...\n",
    "next.toml": """
        # After faq.
        after = '@'
        triggers = ["faq"]
        conflicts = [
            "@",  # faq
        ]
        tools = "look_up"
        prompt = '''
        {{ steps.@ }} \\{{faq}} {{@}} faq, then look_up.
        '''
    """,
    "broken.toml": 'include = ["@"]\ntools = [',
    "pdf/SKILL.md": "---\nname: pdf\ndescription: d\n---\n{{faq}}",
    "pdf/skill.toml": 'include = "@"',
    "pdf/x.bin": b"\0\xff",
    "fragments/tone.md": "{{@}}",
    "checks/r.jsonl": '{"message": "faq", "expect": ["next", "@"], "context": {"expect": "faq"}}\n{"hint":"@","expect":"@"}',
    "checks/list.json": '[\n {"message": "faq",\n  "expect": [\n   "@"\n  ]},\n {"expect": "@"}\n]',
    "checks/s.toml": '[[turns]]\nmessage = "faq"\nhint = "@"\nexpect = { skills = ["@"], steps_run = "@" }',
}


def files(name):
    return {path: text.replace("@", name) if isinstance(text, str) else text for path, text in FILES.items()}


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def loader(workspace_of):
    return workspace_of(files("faq") | {"guest/faq.toml": "# Mine."}).draft


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_renaming_changes_every_reference_and_nothing_else(loader, line_end):
    folder = loader.folder.path
    for name, content in contents(folder).items():
        (folder / name).write_bytes(content.replace(b"\n", line_end))
    before = contents(folder)
    Buffers(loader).apply(rename(loader, "skills/guest/faq.toml", "zzz"))
    after = contents(folder)
    assert after.pop("guest/zzz.toml") == before.pop("guest/faq.toml")
    assert {name: content.replace(b"zzz", b"faq") for name, content in after.items()} == before
    for name, text in FILES.items():
        assert after[name].count(b"zzz") == (text.count("@") if isinstance(text, str) else 0), name


def test_renaming_reaches_unsaved_text_and_leaves_it_unsaved(loader):
    buffers = Buffers(loader)
    buffers.type("skills/guest/faq.toml", "# Typed.")
    buffers.type("skills/fragments/tone.md", "No longer.")
    buffers.type("skills/broken.toml", 'after = "faq"')
    buffers.apply(rename(loader, "skills/guest/faq.toml", "other/help"))
    assert loader.unsaved == {
        "skills/other/help.toml": "# Typed.",
        "skills/fragments/tone.md": "No longer.",
        "skills/broken.toml": 'after = "help"',
    }
    assert loader.folder.read("skills/fragments/tone.md") == "{{help}}"
    assert loader.folder.read("skills/other/help.toml") == "# Mine."


def test_an_agent_skill_is_copied_and_renamed_with_its_folder(loader):
    Buffers(loader).apply(duplicate(loader.load(), "skills/pdf/SKILL.md", "copy"))
    Buffers(loader).apply(rename(loader, "skills/pdf/skill.toml", "papers"))
    for name in ("copy", "papers"):
        skill = loader.load().named[name]
        assert skill.document.text.startswith(f"---\nname: {name}\n")
        assert (skill.spec.include, skill.resources) == (("faq",), ("x.bin",))
    assert "pdf" not in loader.load().named


def test_checks_that_are_found_by_name_follow_a_renaming(workspace_of):
    names = ["a.toml", "checks/a.json", "checks/s.toml", "checks/recordings/s.json"]
    loader = workspace_of(dict.fromkeys(names, "")).draft
    Buffers(loader).apply(rename(loader, "skills/a.toml", "s"))
    Buffers(loader).apply(rename(loader, "skills/checks/s.toml", "t"))
    assert set(contents(loader.folder.path)) == {
        "s.toml",
        "checks/s.json",
        "checks/t.toml",
        "checks/recordings/t.json",
    }


def test_a_copy_has_the_unsaved_text_and_the_same_line_ends(workspace_of):
    loader = workspace_of({"a.toml": b"# a\r\n"}).draft
    buffers = Buffers(loader)
    buffers.type("skills/a.toml", "# a\n# b\n")
    buffers.apply(duplicate(loader.load(), "skills/a.toml", "b"))
    assert contents(loader.folder.path) == {"a.toml": b"# a\r\n", "b.toml": b"# a\r\n# b\r\n"}


BAD_NAMES = [
    "",
    "NEXT",
    "tone",
    "message",
    "../x",
    "/x",
    "a.b",
    'a"',
    "x" * 65,
    "checks/x",
    "fragments/x",
    "pdf/x",
]


@pytest.mark.parametrize("name", [*BAD_NAMES, "studio"])
def test_a_name_that_is_taken_or_unsafe_is_refused(loader, name):
    before = contents(loader.folder.path)
    for make in (
        lambda: rename(loader, "skills/broken.toml", name),
        lambda: duplicate(loader.load(), "skills/broken.toml", name),
        lambda: create(loader.load(), SKILL, name, TemplateValues()),
    ):
        with pytest.raises(InputError):
            Buffers(loader).apply(make())
    assert contents(loader.folder.path) == before


@pytest.mark.parametrize("template", TEMPLATES, ids=lambda one: one.title)
def test_every_template_is_valid(workspace_of, template):
    loader = workspace_of({"first.toml": ""}).draft
    change = create(loader.load(), template, "late checkout", TemplateValues(after=("first",)))
    Buffers(loader).apply(change)
    library = loader.load()
    assert change.opens in [entry.path for entries in outline(library).values() for entry in entries]
    assert [*library.diagnostics, *check_file_problems(loader, library)] == []


@pytest.mark.parametrize(
    ("title", "message", "selected"),
    [
        ("Skill", "", "Help with pets."),
        ("Chain step", "", "Follow up on first."),
        ("Agent Skill", "", "Use when the user asks about pets."),
        ("Agent Skill", "Can I bring my dog?", "Answer questions about pets."),
        ("Routing cases", "", "a message that no skill should take"),
        ("Fragment", "", ""),
    ],
)
def test_a_new_file_selects_what_the_author_replaces_first(workspace_of, title, message, selected):
    template = next(one for one in TEMPLATES if one.title == title)
    values = TemplateValues(message=message, after=("first",))
    assert create(workspace_of({"first.toml": ""}).library(), template, "pets", values).selects == selected


def test_a_skill_made_from_a_message_takes_that_message(workspace_of):
    workspace = workspace_of(
        {"studio.toml": 'agents.a.audience = "guest"', "guest/b.toml": 'audience = "guest"'}
    )
    message = 'Can I bring my dog "Rex"? \\ 🐕 {{x}}'
    change = create(workspace.library(), SKILL, "pets", TemplateValues(message=message))
    Buffers(workspace.draft).apply(change)
    assert change.opens == "skills/guest/pets.toml"
    assert workspace.preview(message).route.skills == ("pets",)


def test_definitions_lead_from_a_prompt_to_the_tool_to_its_handler(loader):
    library, path = loader.load(), "skills/next.toml"
    for word, expected in (("look_up.", ("skills/studio.toml", 4)), ("tools:", ("skills/tools.py", 3))):
        text = loader.text(path)
        path, line, *_ = definition(library, symbol_at(library, path, text, text.index(word)))
        assert (path, line) == expected
    assert definition(library, Symbol("skill", "faq")).path == "skills/guest/faq.toml"
    assert definition(library, Symbol("tool", "memory_save")) is None


def test_usages_are_listed_with_their_lines(loader):
    found = usages(loader, Symbol("tool", "look_up"))
    assert [one[:3] for one in found] == [
        ("skills/next.toml", 7, 10),
        ("skills/next.toml", 9, 44),
        ("skills/studio.toml", 3, 10),
    ]
    assert len(usages(loader, Symbol("skill", "faq"))) == sum(str(text).count("@") for text in FILES.values())


def test_the_outline_shows_each_skill_once_with_chains_as_trees(workspace_of):
    after = {"a": [], "b": ["a"], "c": ["a"], "join": ["b", "c"], "orphan": ["gone"], "x": ["y"], "y": ["x"]}
    library = workspace_of(
        {f"{name}.toml": f"after = {sources}" for name, sources in after.items()}
    ).library()
    lines = [entry.branch + entry.label for entry in outline(library)["skills"]]
    assert lines == ["•─╮ a", "• │ b", "│ • c", "•─╯ join", "orphan", "x", "↳ y"]


def rename_and_die(folder, operations):
    """Rename the fragment in a child that is killed just before its nth replacement or move of a file."""
    loader, left = Loader(folder), iter(range(operations))
    if child := os.fork():
        return os.waitpid(child, 0)[1]
    try:
        sys.addaudithook(
            lambda event, _: event == "os.rename" and next(left, None) is None and os.kill(os.getpid(), 9)
        )
        Buffers(loader).apply(rename(loader, "skills/fragments/tone.md", "style/voice"))
    finally:
        os._exit(0)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("operations", [0, 1, 14, 31])
def test_a_rename_that_is_killed_is_undone_at_the_next_start(workspace_of, operations):
    skills = {f"s{number}.toml": b'include = "tone"\r\n' for number in range(30)}
    folder = workspace_of(skills | {"fragments/tone.md": "Be kind."}).draft.folder.path
    before = contents(folder)
    assert rename_and_die(folder, operations) == signal.SIGKILL
    assert sum(b"voice" in text for text in contents(folder).values()) >= operations - 1
    (folder / "s0.toml").write_bytes(edited := b"# Edited since.")
    assert not Loader(folder).load().errors
    assert contents(folder) == before | {"s0.toml": edited}


@pytest.mark.parametrize("folder", ["checks", "fragments", "training"])
def test_skills_in_a_folder_named_like_a_heading_are_listed(workspace_of, folder):
    library = workspace_of({f"../{folder}/lint/SKILL.md": "Lint it."}).library()
    assert [node.label for node in outline(library)[folder]] == ["lint"]


def test_a_new_skill_shows_how_to_choose_its_model(workspace_of):
    workspace = workspace_of({"first.toml": ""})
    Buffers(workspace.draft).apply(create(workspace.library(), SKILL, "pets", TemplateValues()))
    assert '\n# llm = "best"\nprompt' in workspace.library().text("skills/pets.toml")


def test_the_reply_moves_to_a_new_last_step_and_not_to_a_side_branch(workspace_of):
    workspace = workspace_of({"triage.toml": 'triggers = "help"'})
    for name, after, replies in [
        ("impact", ("triage",), "impact"),
        ("cause", ("triage",), "impact"),
        ("join", ("cause", "impact"), "join"),
        ("write-reply", ("join",), "write-reply"),
        ("log", ("join",), "write-reply"),
    ]:
        change = create(workspace.library(), STEP, name, TemplateValues(after=after))
        Buffers(workspace.draft).apply(change, save=True)
        assert [skill.name for skill in workspace.library().entries if skill.spec.reply] == [replies]
