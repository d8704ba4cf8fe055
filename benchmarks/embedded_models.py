"""How well an embedded model answers twenty messages: `python -m benchmarks.embedded_models [MODEL...]`.

One skill with four tools takes every message, so routing plays no part. The messages and what is expected of them
are model-labelled, and were written before any model saw them. Do not tune the chat template on them.
By default it measures `local`, if that is already downloaded.
"""
# ruff: noqa: E501

import asyncio
import re
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.report import report
from studio.events import Options
from studio.models.local.files import local_model, stored
from studio.workspace import Workspace
from tests.support.files import write_files

CONFIG = """
[agents.shop]
prompt = "You work at Spokes, a bicycle shop. Be brief."
tools = ["check_stock", "order_status", "book_service", "get_weather"]
temperature = 0
max_tokens = 80

[limits]
model_timeout = 3600

[tools.check_stock]
description = "Say how many of a product are in stock, and its price."
parameters = { type = "object", properties = { product = { type = "string" } }, required = ["product"] }
returns = { in_stock = 7, price = "$42" }

[tools.order_status]
description = "Say where an order is, by its number."
parameters = { type = "object", properties = { order = { type = "integer" } }, required = ["order"] }
returns = { status = "shipped", arrives = "Thursday" }

[tools.book_service]
description = "Book a bicycle in for repair or servicing on a day."
parameters = { type = "object", properties = { day = { type = "string" } }, required = ["day"] }
returns = { reference = "S-308", drop_off = "before 10:00" }

[tools.get_weather]
description = "Get today's weather in a town."
parameters = { type = "object", properties = { town = { type = "string" } }, required = ["town"] }
returns = { sky = "drizzle", temperature = "13 C" }
"""
SKILL = """
route = "fallback"
tools = ["check_stock", "order_status", "book_service", "get_weather"]
prompt = "The shop closes at 18:30. It is at 5 Mill Lane. Goods can be returned within 21 days."
"""
STOCK, ORDER, SERVICE, WEATHER = "check_stock", "order_status", "book_service", "get_weather"


class Case(NamedTuple):
    kind: str
    message: str
    calls: list[tuple[str, str]]
    """Each tool that should be called, with a regex for its arguments."""
    facts: list[str]
    """Regexes that the reply should match."""


CASES = [
    Case("one call", "Do you have any helmets left?", [(STOCK, "helmet")], ["7|seven"]),
    Case("one call", "how much is a floor pump", [(STOCK, "pump")], ["42"]),
    Case("one call", "Where has order 5512 got to?", [(ORDER, "5512")], ["Thursday"]),
    Case("one call", "Still nothing in the post. The number on my receipt is 907.", [(ORDER, "907")], ["Thursday"]),
    Case("one call", "Book my bike in for Tuesday, please.", [(SERVICE, "Tuesday")], ["S-308"]),
    Case("one call", "my gears keep slipping, could someone look at them on friday", [(SERVICE, "Friday")], ["S-308"]),
    Case("one call", "Is it dry enough to ride in Leeds today?", [(WEATHER, "Leeds")], ["drizzl"]),
    Case("one call", "¿Qué tiempo hace hoy en Bilbao?", [(WEATHER, "Bilbao")], ["13"]),
    Case("two calls", "Check order 2240 and book a service for Monday.", [(ORDER, "2240"), (SERVICE, "Monday")], ["Thursday", "S-308"]),
    Case("two calls", "What's the weather in York? Also, what do mudguards cost?", [(WEATHER, "York"), (STOCK, "mudguard")], ["drizzl", "42"]),
    Case("two calls", "Track orders 118 and 119 for me.", [(ORDER, "118"), (ORDER, "119")], ["Thursday"]),
    Case("two calls", "I need the price of a saddle, and a repair slot on Saturday.", [(STOCK, "saddle"), (SERVICE, "Saturday")], ["42", "S-308"]),
    Case("a call and a fact", "When does order 63 arrive, and how long do I have to return it?", [(ORDER, "63")], ["Thursday", "21"]),
    Case("a call and a fact", "Put me down for a service on Wednesday. What's your address?", [(SERVICE, "Wednesday")], ["S-308", "Mill Lane"]),
    Case("a call and a fact", "what time do you shut? and how much are bells", [(STOCK, "bell")], ["42", "18:30|6:30"]),
    Case("no call", "What time do you close?", [], ["18:30|6:30"]),
    Case("no call", "Which street are you on?", [], ["Mill Lane"]),
    Case("no call", "Can I bring something back if I change my mind?", [], ["21"]),
    Case("no call", "Morning!", [], []),
    Case("no call", "That's all, cheers.", [], []),
]  # fmt: skip


async def score(workspace: Workspace, model: str, case: Case) -> tuple[bool, bool]:
    """Whether exactly the expected calls were made, and whether the reply has every fact."""
    await (turn := workspace.turn(case.message, Options(llm=model))).wait()
    assert turn.trace.finished
    reply = turn.trace.finished.reply or ""
    made = [(item.call.name, item.call.arguments) for item in turn.trace.calls]
    calls_ok = len(made) == len(case.calls) and all(
        any(name == tool and re.search(pattern, arguments, re.IGNORECASE) for name, arguments in made)
        for tool, pattern in case.calls
    )
    facts_ok = bool(reply) and all(re.search(fact, reply, re.IGNORECASE) for fact in case.facts)
    print(
        f"{calls_ok:d}{facts_ok:d} {case.message} {made} {reply or turn.trace.finished.error!r}",
        file=sys.stderr,
    )
    return calls_ok, facts_ok


async def measure(workspace: Workspace, model: str) -> None:
    scores = [(case.kind, *await score(workspace, model, case)) for case in CASES]
    name = model.rpartition("/")[2]
    for kind in (*dict.fromkeys(case.kind for case in CASES), "all"):
        chosen = [(calls, facts) for of, calls, facts in scores if kind in (of, "all")]
        note = f"calls right {sum(calls for calls, _ in chosen)}, facts given {sum(facts for _, facts in chosen)}"
        report(f"{name}, wholly right, {kind}", sum(map(all, chosen)), f" of {len(chosen)}", note=note)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        write_files(root, {"studio.toml": f'{CONFIG}[routing]\nencoder = "none"', "shop.toml": SKILL})
        for model in sys.argv[1:] or [name for name in [local_model()] if stored(name, root)]:
            asyncio.run(measure(Workspace(root), model))


if __name__ == "__main__":
    main()
