"""Conversations: who is speaking, and plain text in which each speech starts with its speaker."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Literal

from studio.messages import Message
from studio.traffic.messages import HISTORY_MESSAGES, UserMessage, words_in

Role = Literal["user", "assistant", "system"]

_SPEAKERS: dict[Role, str] = {
    "user": "user human customer client visitor guest caller requester contact inbound incoming",
    "assistant": "assistant ai bot chatbot gpt model agent operator support admin staff outbound outgoing",
    "system": "system developer tool function",
}
_ROLES = {word: role for role, words in _SPEAKERS.items() for word in words.split()}
_TIME = r"[\[(]?\d[\d:./, T-]{3,24}(?:[AaPp][Mm]|Z)?[\])]?"
_SPEECH = re.compile(
    rf"\s*(?:{_TIME}[ -]*)?\**([^\W\d][\w .'-]{{0,30}}?)(?: ?\([^()]{{0,40}}\))?\**[:：]\**(.*)"
)
_BREAK = re.compile(r"\s*(?:[-=_*]{3}|#+ ).*")


@lru_cache(maxsize=1024)
def role_of(speaker: str) -> Role | None:
    """The side that a name such as `Customer` or `support_agent` speaks for."""
    words = words_in(speaker).split()
    roles = [_ROLES[word] for word in words if word in _ROLES]
    return roles[-1] if roles and len(words) <= 3 else None


def user_messages(conversation: Iterable[tuple[Role, UserMessage]]) -> Iterator[UserMessage]:
    """What the user said in one conversation, each message with those before it."""
    before: deque[Message] = deque(maxlen=HISTORY_MESSAGES)
    for role, said in conversation:
        if role == "user" and said.text:
            yield replace(said, history=tuple(before))
        if role != "system" and said.text:
            before.append(Message(role=role, content=said.text))


def read_transcript(lines: list[str]) -> list[UserMessage] | None:
    """None unless both sides speak, or the user does on most lines. A rule or a heading starts a conversation."""
    conversations: list[list[tuple[Role, int, list[str]]]] = [[]]
    for number, line in enumerate(lines, 1):
        if (speech := _SPEECH.match(line)) and (role := role_of(speech[1])):
            conversations[-1].append((role, number, [speech[2]]))
        elif _BREAK.match(line):
            conversations.append([])
        elif conversations[-1]:
            conversations[-1][-1][2].append(line)
    roles = [role for speeches in conversations for role, _, _ in speeches]
    share = len(roles) / max(sum(1 for line in lines if line.strip()), 1)
    if "user" not in roles or share < (0.1 if "assistant" in roles else 0.6):
        return None
    return [
        message
        for speeches in conversations
        for message in user_messages(
            (role, UserMessage("\n".join(said).strip(), line=line)) for role, line, said in speeches
        )
    ]
