"""Random graphs, cycles and failures included, with a debugger that edits at random."""

import asyncio
import contextlib
import json
import tempfile
from collections import Counter
from pathlib import Path

from hypothesis import given, settings, strategies as st

from studio.conversation import Conversation
from studio.errors import InputError, ModelError
from studio.replay.recording import Recording
from studio.replay.replay import replay_turn
from studio.workspace import Workspace
from tests.support.chains import debug, files
from tests.support.files import write_files
from tests.support.scripted import Scripted, calls

NAMES = ["start", "a", "b", "c", "d", "e", "f"]
TOOLS = ["read", "write", "erase"]
CONDITIONS = [None, None, {"previous_output_contains": "yes"}, {"not": {"previous_output_contains": "yes"}}]
tool_sets = st.lists(st.sampled_from(TOOLS), unique=True)


@st.composite
def chains(draw):
    skills, script, names = {}, {}, NAMES[: draw(st.integers(3, len(NAMES)))]
    for at, name in enumerate(names):
        skills[name] = {"tools": draw(tool_sets), "reply": draw(st.booleans())}
        if at:
            sources = names if draw(st.integers(0, 11)) == 11 else names[:at]
            skills[name]["after"] = draw(
                st.lists(st.sampled_from(sources), min_size=1, max_size=3, unique=True)
            )
            skills[name] |= {"when": when} if (when := draw(st.sampled_from(CONDITIONS))) else {}
        asked = [calls(tool) for tool in draw(st.lists(st.sampled_from([*TOOLS, "ghost"]), max_size=2))]
        script[name] = [
            *asked,
            draw(st.sampled_from(["yes", "no", "yes", "no", ModelError("down"), calls("read")])),
        ]
    config = {
        "agents": {"one": {"tools": draw(tool_sets)}},
        "tools": {tool: {"approval": "auto"} for tool in TOOLS},
        "limits": {
            "chain_depth": draw(st.integers(0, 4)),
            "concurrency": draw(st.integers(1, 3)),
            "tool_rounds": 3,
        },
    }
    return config, skills, script


def _run(chain, act, pace):
    config, skills, script = chain
    ran = []

    def tool(name):
        async def handler(ctx) -> str:
            ran.append((ctx.step, name))
            return "done"

        return handler

    async def go(workspace):
        turn = workspace.turn("go", models=Scripted(script))
        await asyncio.wait_for(debug(turn, act, pace), 60)
        return turn.trace, await replay_turn(
            workspace, Recording.of(turn.trace), Conversation(), workspace.library()
        )

    with tempfile.TemporaryDirectory() as root:
        write_files(Path(root), files(config, **skills))
        trace, replayed = asyncio.run(go(Workspace(root, tools={name: tool(name) for name in TOOLS})))
    assert trace.finished.status in ("ok", "failed")
    assert {step.status for step in trace.steps.values()} <= {"ok", "failed", "skipped"}
    depths = {}
    for step in (step for step in trace.steps.values() if step.started):
        depths[step.name] = max((depths[name] + 1 for name in step.node.after if name in depths), default=0)
        assert all(trace.steps[name].status in ("ok", "skipped") for name in step.node.after)
    assert max(depths.values(), default=0) <= config["limits"]["chain_depth"]
    for step, name in ran:
        assert name in config["agents"]["one"]["tools"]
        assert any(name in skills[skill]["tools"] for skill in trace.steps[step].started.plan.skills)
    in_skills = Counter(
        name for step in trace.steps.values() if step.started for name in step.started.plan.skills
    )
    assert max(in_skills.values(), default=0) <= 1
    return replayed


@settings(max_examples=100)
@given(chains())
def test_every_turn_ends_within_its_depth_and_authority_and_replays_the_same(chain):
    assert _run(chain, None, "continue").difference is None


@given(chains(), st.randoms())
def test_no_edit_changes_that(chain, random):
    texts = ["yes", "no", "a", "b, c", "start, a", "use erase", json.dumps({"name": "erase"}), "dry-run"]

    def meddle(pause):
        if pause.values and random.random() < 0.4:
            value = random.choice(pause.values)
            with contextlib.suppress(InputError):
                pause.edit(value.what, random.choice(texts), value.step)
        return "into"

    _run(chain, meddle, "into")
