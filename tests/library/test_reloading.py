import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from studio.library.loader import Loader
from studio.text import nearest

SKILL_TEXTS = [
    "",
    "x = [",
    'include = "b"',
    'include = ["f", "missing"]',
    'audience = "host"\nprompt = "Use pay_out."',
    'audience = "guest"\nprompt = "{{c}}"',
    'tools = "pay_out"\nafter = "a"',
    'include = "a"\nrequires = "nobody"\nprompt = "{{steps.b.total}}"',
]
CONFIGS = [
    '[agents.g]\naudience = "guest"\n[agents.h]\naudience = "host"\ntools = "pay_out"\n[tools.pay_out]',
    '[agents.g]\naudience = "guest"',
    "[agents",
]
OWNING = "---\nowns: tone\n---\nBe kind."
EDITS = st.one_of(
    st.tuples(
        st.sampled_from(["a.toml", "b.toml", "c.toml", "x/a.toml", "m/skill.toml"]),
        st.sampled_from(SKILL_TEXTS),
    ),
    st.tuples(
        st.just("fragments/f.md"), st.sampled_from(["", "Call pay_out.", "{{a}}", "{{nothing}}", OWNING])
    ),
    st.tuples(st.just("studio.toml"), st.sampled_from(CONFIGS)),
)


@pytest.fixture
def loader(workspace_of):
    files = dict.fromkeys(["a.toml", "b.toml", "c.toml", "fragments/f.md", "m/SKILL.md"], "# Fine")
    return workspace_of(files | {"studio.toml": CONFIGS[0]}).draft


def owners(library):
    return [(skill.name, skill.path, skill.owners) for skill in library.skills_and_fragments]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(st.lists(EDITS, min_size=4, max_size=12))
def test_after_any_edits_the_problems_are_those_of_a_fresh_load(loader, edits):
    loader.unsaved.clear()
    for path, text in edits:
        loader.unsaved[f"skills/{path}"] = text
        fresh = Loader(loader.folder.path)
        fresh.unsaved = dict(loader.unsaved)
        library, runnable = loader.load_both(rescan=False)
        assert library.diagnostics == fresh.load().diagnostics
        assert owners(library) == owners(fresh.load())
        fresh.unsaved = {path: one.text for path, one in runnable.parsed_files.items()}
        assert runnable.diagnostics == fresh.load().diagnostics


def test_a_keystroke_leaves_the_disk_alone_and_a_rescan_does_not(loader):
    loader.unsaved["skills/a.toml"] = "priority = 1"
    loader.load()
    loader.folder.file("skills/new.toml").write_text("")
    loader.unsaved["skills/a.toml"] = "priority = 2"
    typed = loader.load(rescan=False)
    assert typed.skills["a"].spec.priority == 2
    assert "new" not in typed.skills
    assert "new" in loader.load().skills


def test_an_edit_reads_again_only_the_skill_that_it_changes(loader):
    before = loader.load()
    loader.unsaved["skills/m/skill.toml"] = "priority = 1"
    assert [skill.name for skill in loader.load().entries if skill not in before.entries] == ["m"]


def test_a_skill_follows_the_decisions_of_a_fragment_that_it_includes_indirectly(loader):
    loader.unsaved |= {"skills/a.toml": 'include = "b"', "skills/b.toml": 'include = "f"'}
    for text, expected in (("", {}), (OWNING, {"tone": "f"}), ("", {})):
        loader.unsaved["skills/fragments/f.md"] = text
        assert loader.load(rescan=False).named["a"].owners == expected


def test_the_last_good_version_stays_one_library_while_the_text_is_broken(loader):
    loader.load_both()
    seen = set()
    for text in ("t", "to", "too"):
        loader.unsaved["skills/a.toml"] = text
        seen.add(loader.load_runnable())
    assert [library.stale for library in seen] == [("skills/a.toml",)]


def test_the_nearest_name_is_found_among_a_thousand():
    assert (
        nearest("Late-chekout", [f"checkin-{n}" for n in range(1000)] + ["late-checkout"]) == "late-checkout"
    )


def test_a_skill_named_like_another_tools_file_stays_a_skill_while_it_is_edited(workspace_of):
    loader = workspace_of({"deny.toml": 'triggers = "refuse"'}).draft
    loader.unsaved["skills/deny.toml"] = 'triggers = "decline"'
    assert loader.load().skills["deny"].spec.triggers == ("decline",)


def test_documents_follow_the_text_of_studio_toml_as_it_is_typed(workspace_of):
    loader = workspace_of({"studio.toml": "", "rules/pets.md": "No dogs."}).draft
    for text in ("[context.rules]", '[context.rules]\ndocuments = "rules"'):
        loader.unsaved["skills/studio.toml"] = text
        library, _ = loader.load_both(rescan=False)
    assert not library.diagnostics
    loader.unsaved["skills/studio.toml"] += "\n[agents"
    assert loader.load_runnable().passages == {"rules": (("skills/rules/pets.md", "No dogs."),)}
