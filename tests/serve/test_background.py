import openai
import pytest

from studio.serve.background import is_background
from tests.support.chat import ask

QUOTED = "<chat_history>\nUSER: there is a leak\nASSISTANT: On our way.\n</chat_history>"


@pytest.mark.parametrize(
    "message",
    [
        f"### Task:\nPick a few tags for this.\n### Chat History:\n{QUOTED}",
        f"### 任务\n总结\n{QUOTED}",
        "Write a brief title for the conversation below, and nothing else.\n\nUser: there is a leak\nAI: Noted",
        "Your task is to reflect the speaker's mood in an emoji. Message: there is a leak",
        "Please generate a four-word title that sums up our conversation.",
        "Based on the chat history, suggest three follow-up questions.\nuser: a leak",
        "Analyze this conversation and provide:\n- its language\n- a short title\n\nUser: a leak",
    ],
)
def test_a_front_ends_own_request_is_recognised(message):
    assert is_background(message, "")


@pytest.mark.parametrize(
    "message",
    [
        "Give me the title of the guidebook that you named earlier in this chat",
        "Suggest a title for my listing",
        "Can you give me a summary of our conversation?",
        "My host wrote this.\nUser: there is a leak\nAssistant: call us\nWhat now?",
        "### Task:\nAnswer from the context.\n<context>…</context>\nthere is a leak",
        "Write to the host that the luggage tags are missing. Use this chat.",
    ],
)
def test_a_persons_request_is_not(message):
    assert not is_background(message, "You are helpful. End each chat with follow-up questions.")


async def test_a_background_request_gets_no_skill_and_no_tool(serve, loopback):
    client = await serve()
    titler = {"role": "system", "content": "You name chats. Write a short title for the user's conversation."}

    await ask(client, f"### Task:\nName this.\n{QUOTED}")
    await ask(client, titler, "there is a leak")
    await ask(client, "Donne un titre : there is a leak", model="desk:background")
    await ask(client, "there is a leak")
    with pytest.raises(openai.UnprocessableEntityError):
        await ask(client, QUOTED, model="strict")

    assert [(request.system, bool(request.tools)) for request in loopback.requests] == [
        *[("", False)] * 3,
        ("Mend it.", True),
    ]
