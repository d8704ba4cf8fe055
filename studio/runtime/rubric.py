"""Asking a model whether something meets a rubric, for a guard and for a scenario's judge."""

import json
from typing import Any, NamedTuple

from studio.messages import Message
from studio.models.client import ModelClient
from studio.models.protocol import ModelRequest

_VERDICT = {
    "type": "object",
    "properties": {"reason": {"type": "string"}, "passed": {"type": "boolean"}},
    "required": ["reason", "passed"],
    "additionalProperties": False,
}


class Grade(NamedTuple):
    """A model's verdict."""

    passed: bool
    reason: str


async def grade(
    client: ModelClient, llm: str, task: str, rubric: str, material: dict[str, Any], step: str = ""
) -> Grade:
    """`task` tells the model what `material` is. Raises ModelError if it gives no verdict."""
    messages = (
        Message(role="system", content=client.secrets.redact(f"{task}\n\nRubric:\n{rubric}")),
        Message(role="user", content=json.dumps(material, ensure_ascii=False)),
    )
    request = ModelRequest(llm, messages, temperature=0, output=_VERDICT, step=step, purpose="judge")
    verdict = await client.complete_json(request)
    return Grade(verdict["passed"], verdict["reason"])
