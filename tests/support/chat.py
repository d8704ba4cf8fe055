"""Talking to `studio serve` with the official client."""


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


async def ask(client, *messages, model="desk", stream=False, seen=None, **fields):
    """The reply's text. `seen` collects the streamed pieces as they come."""
    messages = [user(one) if isinstance(one, str) else one for one in messages]
    answer = await client.chat.completions.create(model=model, messages=messages, stream=stream, **fields)
    if not stream:
        return answer.choices[0].message.content
    seen = [] if seen is None else seen
    async for chunk in answer:
        seen += [chunk.choices[0].delta.content] if chunk.choices and chunk.choices[0].delta.content else []
    return "".join(seen)
