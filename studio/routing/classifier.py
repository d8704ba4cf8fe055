"""The model tier: router_llm decides an ambiguous turn, among eligible skills and within a deadline."""

import asyncio
import json
from collections.abc import Awaitable, Callable

from studio.errors import ModelError
from studio.library.json_schemas import read_json
from studio.messages import Message
from studio.routing.route import Query, Route
from studio.routing.router import Router

Ask = Callable[[list[Message]], Awaitable[str]]

SHORTLIST = 12
_INSTRUCTIONS = """\
Choose the skills that should handle the user's latest message, best first. Choose none if none fits.
Answer with JSON only: {"skills": ["name"], "complexity": "base" or "complex"}

Skills:
"""


async def consult(router: Router, query: Query, local: Route, ask: Ask) -> Route:
    """The model's route, or the local one with a note that says why it stands."""
    library = router.library
    names = [
        one.skill for one in local.candidates if one.verdict in ("primary", "joined", "lost", "no_match")
    ]
    names = [name for name in names if library.skills[name].spec.routing == "match"][:SHORTLIST]
    if not names:
        return local
    listing = "\n".join(f"- {name}: {library.skills[name].spec.description}" for name in names)
    recent = [
        {"role": one.role, "content": one.content[:500]} for one in query.history[-6:] if one.role != "tool"
    ]
    question = json.dumps({"recent": recent, "message": query.message[:4000]}, ensure_ascii=False)
    timeout = library.config.limits.router_timeout
    try:
        async with asyncio.timeout(timeout):
            text = await ask(
                [
                    Message(role="system", content=_INSTRUCTIONS + listing),
                    Message(role="user", content=question),
                ]
            )
        answer = read_json(text)
        chosen = [name for name in answer["skills"] if name in names]
    except TimeoutError:
        note = f"router_llm did not answer within {timeout:g} s"
    except ModelError as error:
        note = f"router_llm failed: {error}"
    except (ValueError, TypeError, KeyError):
        note = "router_llm did not answer with the JSON asked for"
    else:
        if chosen:
            return router.route(query, chosen, "complex" if answer.get("complexity") == "complex" else None)
        note = "router_llm named no eligible skill"
    return local.model_copy(update={"notes": (*local.notes, f"{note}; the local decision stands")})
