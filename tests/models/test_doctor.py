import json
import sys

import pytest

from tests.support.cli import studio
from tests.support.loopback import Error


def test_the_example_is_ready_with_no_key_and_no_connection(example, hub):
    result = studio(example, "doctor")
    assert (result.exit_code, hub.requests) == (0, [])
    for said in ("no key: set OPENAI_API_KEY", "studio doctor --download", "report_issue", "Ready"):
        assert said in result.stdout


def test_a_chain_with_no_usable_model_fails(lab):
    lab.set_up(lab.server.provider("work", key_env="WORK_KEY"), skill='llm = "work/big"')
    result = studio(lab.root, "doctor", "--json")
    chains = {one["llm"]: one for one in json.loads(result.stdout)["models"]}
    assert (result.exit_code, chains["lab/one"]["usable"], lab.server.requests) == (1, True, [])
    assert chains["work/big"]["members"] == [
        {"name": "work/big", "usable": False, "detail": "no key: set WORK_KEY"}
    ]


def test_call_tries_each_model_once_and_shows_no_key(lab, monkeypatch):
    monkeypatch.setenv("WORK_KEY", "sk-very-private")
    lab.set_up(lab.server.provider("work", key_env="WORK_KEY"), skill='llm = "work/big, lab/one"')
    lab.server.answer(lambda request: Error(401, request.key) if request.model == "big" else "OK")
    result = studio(lab.root, "doctor", "--call")
    assert [request.model for request in lab.server.requests] == ["one", "big"]
    assert "refused (401); check WORK_KEY" in result.stdout
    assert "sk-very-private" not in result.output


def test_broken_tools_and_servers_are_named_and_no_tool_runs(lab):
    server = json.dumps([sys.executable, "-c", "raise SystemExit('no database')"])
    lab.set_up(f'[tools.lost]\nhandler = "tools:lost"\n[mcp.db]\ncommand = {server}\ntools = ["query"]')
    result = studio(lab.root, "doctor", "--json")
    report = json.loads(result.stdout)
    assert {one["name"] for one in report["tools"] if not one["usable"]} == {"lost", "query"}
    assert "no database" in report["mcp"][0]["detail"]
    assert (result.exit_code, lab.ran) == (1, [])


@pytest.mark.parametrize(
    ("llm", "variables", "missing"),
    [
        ("azure/prod", "AZURE_API_KEY=k", "set AZURE_API_BASE"),
        (
            "azure/prod",
            "AZURE_API_KEY=k\nAZURE_API_BASE=mine.openai.azure.com",
            "AZURE_API_BASE is not an address",
        ),
        ("vertex_ai/gemini", "", "set VERTEXAI_PROJECT"),
        ("vertex_ai/gemini", "GOOGLE_APPLICATION_CREDENTIALS=gone.json", "no file gone.json"),
    ],
)
def test_a_cloud_that_is_not_set_up_says_what_is_missing(lab, monkeypatch, llm, variables, missing):
    monkeypatch.setenv("APPDATA", str(lab.root))  # Hides this machine's gcloud login.
    lab.set_up("[providers.vertex_ai]")
    (lab.root / ".env").write_text(variables)
    result = studio(lab.root, "doctor", "--json", "--llm", llm)
    assert result.exit_code == 1
    assert missing in json.loads(result.stdout)["models"][0]["members"][0]["detail"]
