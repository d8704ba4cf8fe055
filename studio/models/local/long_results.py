"""Cutting tool results that an embedded model's context cannot hold."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from studio.messages import Message
from studio.models.context_window import answer_room
from studio.models.protocol import ModelRequest

_TEMPLATE_TOKENS = 256
"""Room for the chat template's own tokens and for an added example."""


async def fit_results(
    request: ModelRequest, context: int, count_tokens: Callable[[str], Awaitable[int]]
) -> ModelRequest:
    """The request itself if the current step fits, else a copy whose longest results are cut and say so.

    Results that do not fit are cut to a quarter of the context, because a CPU takes minutes to read all of it.
    Earlier exchanges are not counted, since they can be left out whole.
    """
    messages = list(request.messages)
    start = max((index for index, message in enumerate(messages) if message.role == "user"), default=0)
    results = [index for index in range(start, len(messages)) if messages[index].role == "tool"]
    if not results:
        return request
    kept = [
        m for index, m in enumerate(messages) if m.role == "system" or (index >= start and m.role != "tool")
    ]
    texts = [text for m in kept for text in (m.content, *(call.arguments for call in m.tool_calls))]
    texts += [tool.model_dump_json() for tool in request.tools]
    answer = answer_room(context, request)
    room = context - answer - _TEMPLATE_TOKENS - await count_tokens("\n".join(texts))
    sizes = {index: await count_tokens(messages[index].content) for index in results}
    if sum(sizes.values()) <= room:
        return request
    room = max(0, min(room, context // 4))
    # Shortest first, so that what a short result does not need goes to the longer ones.
    for done, index in enumerate(sorted(results, key=sizes.__getitem__)):
        share, text, size = room // (len(results) - done), messages[index].content, sizes[index]
        while size > share:
            text = text[: len(text) * share // size]
            size = await count_tokens(text) if text else 0
        messages[index] = _cut(messages[index], len(text))
        room -= size
    return replace(request, messages=tuple(messages))


def _cut(result: Message, length: int) -> Message:
    if length == len(result.content):
        return result
    note = f"[cut to its first {length:,} of {len(result.content):,} characters, to fit the model's context]"
    return result.changed(content=f"{result.content[:length]}\n{note}")
