"""`/name`, discover mode and scripts, as a client meets them."""

import openai
import pytest

from tests.support.chat import ask, assistant, user
from tests.support.loopback import Call, Reply
from tests.support.repository import skill_md

CONFIG = """
agents.host = { llm = "main", mode = "discover", tools = ["run_skill_script"] }
agents.picky = { llm = "main", mode = "discover", no_match = "fail" }
"""
FILES = {"kit/SKILL.md": skill_md("kit", body="KIT for $ARGUMENTS"), "kit/scripts/go.sh": "echo ran"}


async def test_a_client_calls_a_skill_by_name(serve, loopback):
    loopback.answer("Done.")
    await ask(await serve(FILES), user("/kit Friday"))
    assert "KIT for Friday" in loopback.requests[0].system


async def test_a_loaded_skill_stays_and_its_scripts_never_run(serve, loopback):
    client = await serve(FILES, CONFIG, agents=["host", "picky"])
    run = Call("run_skill_script", {"skill": "kit", "path": "scripts/go.sh"})
    loopback.answer(Reply(calls=[Call("load_skill", {"skill": "kit"}), run]), "Done.")
    await ask(client, user("go"), model="host")
    assert "is not a tool of this step" in loopback.requests[-1].last
    await ask(client, user("go"), assistant("Done."), user("again"), model="host", stream=True)
    assert "KIT for" in loopback.requests[-1].system
    assert not any("run_skill_script" in request.tools for request in loopback.requests)
    with pytest.raises(openai.APIStatusError) as refused:
        await ask(client, user("a poem"), model="picky")
    assert refused.value.status_code < 500
