"""Recognises what chat front ends ask on their own: a title, tags, follow-up questions or search queries.

Such a request quotes the user's words, so if it were routed, it could run the user's tools a second time."""

import re

BACKGROUND = ":background"
"""After an agent's name, it marks a request as one of these whatever it says."""

_MAKE = r"(?:generate|create|provide|write|suggest|give|produce|propose|return|make|come\sup\swith)"
_LABEL = (
    r"(?<!the\s)(?<!my\s)(?:title|headline|tags|follow[-\s]?up\s(?:questions|prompts)|search\squer(?:y|ies))"
)
_CHAT = r"(?:conversation|chat|dialog(?:ue)?|discussion|thread)"
_THIS_CHAT = rf"(?:the|this|our|a)\s+(?:\w+\s+){{0,2}}{_CHAT}\b"
_GAP = r"\b[^.?!]{0,120}?\b"
_ASKS_ABOUT_THE_CHAT = re.compile(
    rf"\W*(?:task\W+|please\s+)?(?:{_MAKE}{_GAP}{_LABEL}{_GAP}{_THIS_CHAT}"
    rf"|(?:based\son|given|analy[sz]e|summari[sz]e)\s+{_THIS_CHAT}{_GAP}{_LABEL}\b)",
    re.IGNORECASE,
)
_SYSTEM_ASKS_FOR_A_TITLE = re.compile(
    rf"\b{_MAKE}{_GAP}(?:{_CHAT}\stitles?\b|titles?{_GAP}{_CHAT})", re.IGNORECASE
)
_OPEN_WEBUI_OPENINGS = ("Available Tools: [", "Your task is to reflect the speaker")
"""Its two requests that have no <chat_history>: choosing among its own tools, and an emoji for a voice call."""


def is_background(message: str, system: str) -> bool:
    """`system` is the client's system message, where some front ends put the instruction."""
    quotes_the_chat = "<chat_history>" in message and "</chat_history>" in message
    is_known = message.startswith(_OPEN_WEBUI_OPENINGS) or system.startswith(_OPEN_WEBUI_OPENINGS)
    return (
        quotes_the_chat
        or is_known
        or bool(_ASKS_ABOUT_THE_CHAT.match(message[:1000]) or _SYSTEM_ASKS_FOR_A_TITLE.search(system[:250]))
    )
