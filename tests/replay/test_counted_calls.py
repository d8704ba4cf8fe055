"""The example's admin chain through the command line, with every request counted at a real server."""

import json
import re

import pytest

from tests.support.cli import studio


@pytest.fixture
def admin(example, loopback):
    config = example / "skills/studio.toml"
    text = re.sub(r"(?m)^(fast|deep|writer) = .*", r'\1 = "lab/\1"', config.read_text())
    config.write_text(f"{text}\n{loopback.provider()}")
    loopback.answer(
        lambda request: '{"severity": "urgent"}' if "JSON Schema" in request.system else request.model
    )

    def command(*arguments):
        loopback.requests.clear()
        result = studio(example, *arguments, "--json")
        assert result.exit_code == 0, result.output
        return result.stdout, sorted(request.model for request in loopback.requests)

    return command


def test_a_false_condition_a_join_a_fork_and_a_replay(admin):
    output, models = admin("run", "--agent", "admin", "The boiler leaks gas")
    events = [json.loads(line) for line in output.splitlines()]
    # triage and dispatch are fast; schedule would be a third
    assert models == ["deep", "fast", "fast", "writer"]
    assert [event["step"] for event in events if event["type"] == "step_skipped"] == ["schedule"]
    assert events[-1]["reply"] == "writer"
    assert admin("replay", events[-1]["session"])[1] == []
    assert admin("fork", events[-1]["session"], "--step", "summary", "--llm", "lab/other")[1] == ["other"]
    assert admin("replay", "last")[1] == []
