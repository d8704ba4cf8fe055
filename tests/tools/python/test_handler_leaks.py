import io
import logging

import pytest

from tests.support.cli import studio
from tests.support.scripted import Scripted, calls

URL = "mysql://shop:pl4in-sight@db.internal/orders"
FILES = {
    "../.env": "MAIL_TOKEN=mt-0a9b8c7d6e",
    "studio.toml": """
        [agents.a]
        tools = ["crashes", "exits", "declines"]
        [context.who]
        handler = "tools:who"
        [tools]
        crashes = { handler = "tools:crashes", approval = "auto" }
        exits = { handler = "tools:exits", approval = "auto" }
        declines = { handler = "tools:declines", approval = "auto" }
    """,
    "work.toml": 'route = "fallback"\nrequires = "who"\ntools = ["crashes", "exits", "declines"]',
    "tools.py": f"""
        import logging, sys, traceback
        from studio import ToolError

        SETTINGS = dict(user="shop", password="pl4in words")
        print("loading {URL}")

        def who():
            print("looking in {URL} with mt-0a9b8c7d6e", file=sys.stderr)
            print(SETTINGS)
            return "ada"

        async def crashes():
            try:
                raise ConnectionError("table orders is gone from {URL}")
            except ConnectionError:
                traceback.print_exc()
                logging.getLogger("shop").exception("lost %s", "{URL}")
                raise

        def exits():
            sys.exit("table orders is gone from {URL} " + str(SETTINGS))

        def declines():
            raise ToolError("try {URL} later, with " + str(SETTINGS))
    """,
}
SHOWN = "mysql://shop:[key hidden]@db.internal/orders"


@pytest.fixture
def log():
    logging.getLogger("shop").addHandler(handler := logging.StreamHandler(text := io.StringIO()))
    yield text
    logging.getLogger("shop").removeHandler(handler)


async def test_a_handlers_password_reaches_no_model_session_log_or_terminal(workspace_of, capsys, log):
    workspace = workspace_of(FILES)
    models, session = (
        Scripted({"work": [*map(calls, ("crashes", "exits", "declines")), "Sorry."]}),
        workspace.session(),
    )
    events = [event async for event in workspace.turn("go", conversation=session, models=models)]

    *unexpected, declined = (
        message.content for message in models.requests[-1].messages if message.role == "tool"
    )
    assert not any("orders" in text for text in unexpected) and SHOWN in declined
    details = [event.detail for event in events if event.type == "tool_finished"]
    assert all(f"table orders is gone from {SHOWN}" in detail for detail in details[:2])
    out, err = capsys.readouterr()
    assert (out.count(SHOWN), log.getvalue().count(SHOWN), "with [key hidden]" in err) == (1, 3, True)
    stored = (workspace.root / "sessions" / f"{session.id}.jsonl").read_text()
    assert "pl4in" not in out + err + log.getvalue() + stored

    print(URL)
    assert capsys.readouterr().out == f"{URL}\n"


def test_an_exported_session_is_for_its_owner_alone(workspace_of):
    root = workspace_of({}).root
    studio(root, "run", "hello", "--llm", "dry-run")
    (old := root / "old.md").write_text("")
    for file in (root / "new.md", old):
        assert studio(root, "sessions", "--export", "last", "--out", file).exit_code == 0
        assert (file.stat().st_mode & 0o777, "hello" in file.read_text()) == (0o600, True)
