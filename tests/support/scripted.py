"""A stand-in at the model seam, for tests that are not about the wire."""

import inspect
import json
from itertools import count

from studio.messages import Message, ToolCall, Usage
from studio.models.protocol import Answer, Delta, Models, Target

_ids = count(1)


def calls(name, **arguments):
    call = ToolCall(id=f"call_{next(_ids)}", name=name, arguments=json.dumps(arguments))
    return Message(role="assistant", tool_calls=(call,))


class Scripted(Models):
    """Answers each step from its list, by round: text, a Message, an exception or a function of the request."""

    def __init__(self, script=None, cost=0.0):
        self.script = script or {}
        self.cost = cost
        self.requests = []

    def targets(self, request):
        return [Target(f"scripted/{request.llm}")]

    async def stream(self, request, target, consent):
        self.requests.append(request)
        answers = self.script.get(request.step, f"{request.step} says hello")
        answer = answers[min(request.round, len(answers) - 1)] if isinstance(answers, list) else answers
        if callable(answer):
            answer = answer(request)
            answer = await answer if inspect.isawaitable(answer) else answer
        if isinstance(answer, Exception):
            raise answer
        message = Message(role="assistant", content=answer) if isinstance(answer, str) else answer
        if message.content:
            yield Delta(message.content)
        yield Answer(message, Usage(input_tokens=100, output_tokens=20), self.cost)
