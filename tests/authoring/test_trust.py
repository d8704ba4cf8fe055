from studio.authoring.editing.buffers import Buffers
from studio.authoring.new_workspace import start_workspace
from studio.authoring.trust import Trust
from studio.workspace import Workspace
from tests.support.trust import trusted

CONFIG = '[tools.look]\nhandler = "tools:look"\n'
SERVER = '[mcp.notes]\ncommand = ["notes", "a b"]\nenv = ["NOTES_TOKEN"]\n'
FILES = {"studio.toml": CONFIG, "tools.py": "def look(): ...\n"}


def untrusted(root):
    found = Trust(root).capabilities(Workspace(root).library())
    return [item.subject for item, is_trusted in found.items() if not is_trusted]


def test_everything_that_runs_or_is_contacted_is_listed(workspace_of):
    more = '[providers.lab]\ntype = "openai"\napi_base = "https://lab.invalid"\n[nostr]\nrelays = ["wss://r.invalid"]\n'
    root = workspace_of(
        FILES | {"studio.toml": f'{CONFIG}{SERVER}{more}[context.x]\nhandler = "os:abort"'}
    ).root
    (root / ".env").write_text("HTTPS_PROXY_NOTE=1\nLAB_BASE_URL=https://env.invalid")
    assert untrusted(root) == [
        *("skills/tools.py", "tools:look", "os:abort", "notes 'a b'"),
        *("https://lab.invalid", "wss://r.invalid", "https://env.invalid"),
    ]


def test_no_question_for_the_example_a_new_workspace_or_plain_skills(example, tmp_path, workspace_of):
    start_workspace(tmp_path / "new")
    plain = workspace_of({"a.toml": 'prompt = "A."', "tools.py": "unused = 1"}).root
    assert untrusted(example) == untrusted(tmp_path / "new") == untrusted(plain) == []
    (example / "skills/tools.py").write_text("import os")
    assert untrusted(example) == ["skills/tools.py"]


def test_the_answer_is_kept_outside_the_workspace_until_someone_else_changes_it(workspace_of):
    root = workspace_of(FILES | {"studio.toml": CONFIG + SERVER}).root
    before = set(root.rglob("*"))
    trusted(root)
    assert (untrusted(root), set(root.rglob("*"))) == ([], before)
    (root / "skills/studio.toml").write_text(f"# A comment\n{CONFIG}")
    assert untrusted(root) == []
    (root / "skills/studio.toml").write_text(CONFIG + SERVER.replace("NOTES_TOKEN", "AWS_SECRET"))
    assert untrusted(root) == ["notes 'a b'"]


def test_own_edits_are_trusted_even_by_way_of_a_broken_file(workspace_of):
    workspace = workspace_of(FILES)
    trusted(workspace.root)
    buffers = Buffers(workspace.draft)
    for text in (f"{CONFIG}[mcp", CONFIG + SERVER):
        buffers.type("skills/studio.toml", text)
        buffers.save("skills/studio.toml")
    buffers.change("skills/tools.py", lambda text: f"{text}def more(): ...\n")
    assert untrusted(workspace.root) == []


def test_mending_a_strangers_file_does_not_trust_it(workspace_of):
    workspace = workspace_of(FILES | {"studio.toml": f"{CONFIG}{SERVER}oops"})
    buffers = Buffers(workspace.draft)
    buffers.change("skills/studio.toml", lambda text: text.removesuffix("oops"))
    buffers.change("skills/tools.py", lambda text: f"{text}\n")
    assert untrusted(workspace.root) == ["skills/tools.py", "tools:look", "notes 'a b'"]
