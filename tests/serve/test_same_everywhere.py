"""One conversation with state sends the model the same requests from every front end."""

import asyncio
import json

import openai

from studio import Conversation, Workspace
from studio.serve.app import create_app
from tests.support.chat import ask, assistant, user
from tests.support.cli import studio
from tests.support.files import write_files
from tests.support.loopback import Call, Reply
from tests.support.peers import serving
from tests.support.screen import open_studio, send
from tests.support.trust import trusted

FILES = {
    "studio.toml": """
        agents.shop = { llm = "lab/main", tools = ["check_identity", "create_return"] }
        context.customer.obtain = "verify"
        tools.check_identity = { handler = "tools:check_identity", approval = "auto", sets = "customer" }
        tools.create_return = { returns = { label = "R-1" } }
    """,
    "tools.py": """
        def check_identity(code: str):
            return {"customer": {"name": "Ada"}} if code == "4711" else {"verified": False}
    """,
    "verify.toml": 'triggers = "code"\nprompt = "Ask for the code."\ntools = "check_identity"',
    "orders.toml": 'triggers = "order"\nrequires = "customer"\nprompt = "Orders of {{context.customer.name}}."',
    "hours.toml": 'triggers = "open"\nprompt = "We open at nine."',
    "returns.toml": """
        triggers = "return"
        requires = "customer"
        until = "create_return"
        tools = "create_return"
        prompt = "Take a return."
    """,
}
MESSAGES = (
    "where is my order?",
    "my code is 1000",
    "sorry, the code is 4711",
    "I want to return the lamp",
    "when do you open?",
    "it arrived cracked",
)


def model(request):
    if request.messages[-1]["role"] == "user":
        if "check_identity" in request.tools and request.last[-4:].isdigit():
            return Reply(
                calls=[Call("check_identity", {"code": request.last[-4:]}, id=f"c{len(request.messages)}")]
            )
        if "create_return" in request.tools and "cracked" in request.last:
            return Reply(calls=[Call("create_return", id="last")])
    return f"ChatResponse {len(request.messages)}."


async def from_the_library(root):
    async with Workspace(root) as workspace:
        conversation = Conversation()
        for message in MESSAGES:
            await workspace.turn(message, conversation=conversation).wait()


async def from_the_command_line(root):
    session = []
    for message in MESSAGES:
        result = await asyncio.to_thread(studio, root, "run", message, *session)
        assert result.exit_code == 0, result.stderr
        session = ["--session", "last"]


async def from_the_studio(root):
    trusted(root)
    async with open_studio(root, size=(80, 24)) as pilot:
        for message in MESSAGES:
            await send(pilot, message)


async def from_two_replicas(root, store):
    history = []

    async def say(address, message):
        async with openai.AsyncOpenAI(base_url=f"{address}/v1", api_key="any") as client:
            reply = await ask(client, *history, message, model="shop", stream=len(history) % 4 == 0)
        history.extend([user(message), assistant(reply)])

    def replica():
        return serving(create_app(Workspace(root, published=True), store=store))

    async with replica() as steady:
        for messages in (MESSAGES[:3], MESSAGES[3:]):
            async with replica() as restarted:
                for address, message in zip((restarted, steady, restarted), messages, strict=True):
                    await say(address, message)


async def test_every_front_end_sends_the_same_requests(tmp_path, loopback, postgres):
    write_files(tmp_path, FILES | {"studio.toml": FILES["studio.toml"] + loopback.provider()})
    workspace = Workspace(tmp_path)
    workspace.releases.publish(workspace.library())
    loopback.answer(model)

    async def sent(conversation):
        loopback.requests.clear()
        await conversation
        return [request.body for request in loopback.requests]

    expected = await sent(from_the_library(tmp_path))
    prompts = [request.system for request in loopback.requests]
    assert "Ask for the code." in prompts[0] and any("Orders of Ada." in prompt for prompt in prompts)
    assert "We open at nine." in prompts[-3] and "Take a return." in prompts[-3]
    assert json.loads(loopback.requests[-1].last) == {"label": "R-1"}

    assert await sent(from_the_command_line(tmp_path)) == expected
    assert await sent(from_the_studio(tmp_path)) == expected
    assert await sent(from_two_replicas(tmp_path, postgres.new_database())) == expected
