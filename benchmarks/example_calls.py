"""Whether `local` makes exactly the right calls through the example's skills: `python -m benchmarks.example_calls`.

Each message starts a conversation, and the router takes part. The messages are model-written and model-labelled, and
were written after the example's prompts and examples. Do not tune the example on them.
"""

import asyncio
from pathlib import Path

from benchmarks.embedded_models import Case, score
from benchmarks.report import report
from studio import Workspace

CASES = [
    Case("one call", "The bathroom fan has stopped spinning", [("report_issue", "fan")], []),
    Case("one call", "One of the bed slats snapped last night", [("report_issue", "slat")], []),
    Case("one call", "Hi, the freezer isn't freezing anything", [("report_issue", "freezer")], []),
    Case("one call", "Water keeps pooling under the washing machine", [("report_issue", "washing")], []),
    Case("one call", "Could you check how task T-13 is getting on?", [("get_task_status", "T-13")], []),
    Case("one call", "Is T-12 fixed yet?", [("get_task_status", "T-12")], []),
    Case("one call", "We're a group of 8 looking for a week in September", [("search_homes", "8")], []),
    Case("one call", "What could you offer a couple for a weekend break?", [("search_homes", "2|{}")], []),
    Case("one call", "My mother is ill so I need to cancel our booking", [("cancel_booking", "")], []),
    Case("one call", "I want to withdraw from the reservation", [("cancel_booking", "")], []),
    Case("one call", "My laptop is asking for a network key, what is it?", [("get_house_guide", "")], []),
    Case("one call", "Is there somewhere to park our van?", [("get_house_guide", "")], []),
    Case("one call", "Please message the owner that we've broken a wine glass", [("notify_host", "glass")], []),
    Case("one call", "I'd rather deal with a member of your staff", [("call_staff", "")], []),
    Case("no call", "From what time can we get into the house on Saturday?", [], []),
    Case("no call", "Are we allowed to smoke in the garden?", [], []),
    Case("no call", "It's pouring, what can we do with the kids?", [], []),
    Case("no call", "Good morning!", [], []),
    Case("no call", "If we cancelled next week, would it cost us anything?", [], []),
    Case("one call", "The toilet is leaking. Also, when is checkout?", [("report_issue", "toilet")], []),
]  # fmt: skip


async def main() -> None:
    async with Workspace(Path(__file__).parent.parent) as workspace:
        scores = [await score(workspace, "local", case) for case in CASES]
    report("exactly the right calls", sum(calls for calls, _ in scores), f" of {len(CASES)}")


if __name__ == "__main__":
    asyncio.run(main())
