import pytest

from studio.errors import ModelError
from studio.messages import Message, Usage
from studio.models.protocol import Answer, Models, Target
from studio.tui.app import StudioApp
from tests.support.chains import CHARGING, branching, charges, files, run, states
from tests.support.screen import (
    SIZES,
    open_studio,
    screen_text,
    send,
    settled,
    started,
    stop_the_clock,
    until,
)
from tests.support.scripted import Scripted, calls
from tests.support.trust import trusted

REPORT = "The boiler at Gull Cottage smells of gas"


class Team(Models):
    def targets(self, request):
        return [Target(f"lab/{request.llm}")]

    async def stream(self, request, target, consent):
        text = (
            '{"severity": "urgent"}' if request.output else f"The {request.step}, as {request.llm} sees it."
        )
        yield Answer(
            Message(role="assistant", content=text), Usage(input_tokens=90, output_tokens=12), 0.0002
        )


async def choose(pilot, title, typed=""):
    await until(pilot, title)
    await pilot.press(*typed, "enter")


async def paused(pilot):
    pilot.app.state.choose(agent="admin")
    await pilot.press("f9")
    await choose(pilot, "Breakpoints", "analysis")
    await until(pilot, "Will pause before analysis")
    await send(pilot, REPORT, wait=False)
    await until(pilot, "Paused before analysis")


async def editing(pilot):
    await paused(pilot)
    await pilot.press("alt+d")
    await choose(pilot, "Output of triage")
    await until(pilot, "ctrl+s accept")
    pilot.app.screen.query_one("TextArea").text = '{"severity": "routin"}'
    await pilot.press("ctrl+s")
    await until(pilot, "is not one of")


async def stepped(pilot):
    await editing(pilot)
    await pilot.press("end", "left", "left", "e", "ctrl+s")
    await until(pilot, "✎ triage output")
    for step in ("schedule", "summary"):
        await pilot.press("f10")
        await until(pilot, f"Paused before {step}")
    await pilot.press("f10")
    await until(pilot, lambda: pilot.app.state.turn is None)


async def compared(pilot):
    await stepped(pilot)
    await pilot.press("alt+k")
    await choose(pilot, "Fork turn 1 from", "analysis")
    await choose(pilot, "with the model", "fast")
    await until(pilot, "Paused before analysis")
    await pilot.press("f5")
    await until(pilot, "This is a fork")
    pilot.app.clear_notifications()
    await pilot.press("alt+c")
    await until(pilot, "≠ reply")


async def rewound(pilot):
    pilot.app.state.choose(agent="admin")
    await send(pilot, REPORT)
    await pilot.press("alt+w")
    await until(pilot, "the turn ends")
    await pilot.press("home", *["right"] * 7)
    await until(pilot, "triage ends, ok")


@pytest.mark.parametrize("scene", [paused, compared])
def test_the_walk_through(example, snap_compare, monkeypatch, scene):
    stop_the_clock(monkeypatch)

    async def prepare(pilot):
        await started(pilot, Team())
        await scene(pilot)
        await settled(pilot)

    assert snap_compare(StudioApp(example), terminal_size=SIZES["medium"], run_before=prepare)


async def test_rewinding_shows_the_panels_as_they_were(example):
    async with open_studio(example, Team()) as pilot:
        await rewound(pilot)
        state = pilot.app.state
        assert (state.step.text, states(state.trace)["schedule"]) == ('{"severity": "urgent"}', "waiting")
        await pilot.press("escape")
        await until(pilot, lambda: state.rewound is None and state.trace is state.session.latest)
        assert (states(state.trace)["schedule"], states(state.trace)["dispatch"]) == ("skipped", "ok")


async def test_the_graph_shows_before_the_message_is_sent_and_takes_a_breakpoint(workspace_of):
    async with open_studio(workspace_of(branching()).root, Scripted({"start": "left"})) as pilot:
        await pilot.press("g", "o")
        await until(pilot, "○─╯ join")
        await pilot.press("alt+4")
        await until(pilot, "b Breakpoint")
        await pilot.press("down", "b")
        await until(pilot, "Will pause before left")
        await send(pilot, "go", wait=False)
        await until(pilot, "Paused before left")
        await pilot.press("alt+g")
        await until(pilot, "You are left.")
        await pilot.press("escape", "x")
        await until(pilot, lambda: pilot.app.state.session.turns[0].status == "cancelled")


async def test_one_key_runs_the_turn_again_on_the_unsaved_edit_and_asks_before_a_new_call(workspace_of):
    workspace = workspace_of(files(CHARGING, start={"tools": "charge"}))
    models = Scripted(
        {"start": [lambda request: calls("charge", amount=len(request.messages[0].content)), "[/b] paid"]}
    )
    async with open_studio(trusted(workspace.root), models) as pilot:
        state = pilot.app.state
        await send(pilot, "go")
        original = state.session
        state.buffers.type("skills/start.toml", 'route = "fallback"\ntools = "charge"\nprompt = "New."')
        await pilot.press("ctrl+r")
        await until(pilot, "did not make this exact call")
        await pilot.press("n")
        await until(pilot, "This is a fork")
        assert (state.session.header.forked_from.session, state.step.started.plan.prompt) == (
            original.id,
            "New.",
        )
        assert charges(workspace) == ["14"]


async def test_the_browser_searches_exports_and_continues(workspace_of):
    workspace = workspace_of(files())
    for message in ("the [/bold] boiler", "the garden"):
        await run(workspace, None, workspace.session(), message)
    async with open_studio(workspace.root, Scripted(), SIZES["narrow"]) as pilot:
        for key, shown in (("alt+x", "Exported to"), ("enter", "start says hello")):
            await pilot.press("f4")
            await until(pilot, "the garden")
            await pilot.press(*"BOILER")
            await until(pilot, lambda: "the garden" not in screen_text(pilot.app))
            await pilot.press(key)
            await until(pilot, shown)
        await until(pilot, lambda: pilot.app.state.session.turns)
        await send(pilot, "more")
        session = pilot.app.state.session
        assert [turn.message for turn in session.turns] == ["the [/bold] boiler", "more"]
        assert "the [/bold] boiler" in session.path.with_suffix(".md").read_text()


async def test_a_long_conversation_is_trimmed_and_the_screen_says_so(workspace_of, loopback):
    workspace = workspace_of(
        files(f"{loopback.provider()}context = 1000\n", start={"llm": "lab/m", "max_tokens": 50})
    )
    session = workspace.session()
    for number in range(30):
        await run(workspace, None, session, f"message {number} " + "word " * 60)
    async with open_studio(trusted(workspace.root)) as pilot:
        pilot.app.state.switch_session(session)
        await send(pilot, "and now?")
        trimmed = session.latest.attempts[-1].trimmed
        assert trimmed == 62 - len(loopback.requests[-1].messages) > 0
        await until(pilot, "trimmed")


@pytest.mark.parametrize("keys", [["y"], ["n", "a"], ["n", "c", "ctrl+k", "d", "a"]], ids="".join)
async def test_steps_that_ran_on_an_edited_output_run_again(workspace_of, keys):
    async with open_studio(workspace_of(branching()).root, Scripted({"start": "left"})) as pilot:
        state = pilot.app.state
        await pilot.press("f9")
        await choose(pilot, "Breakpoints", "join")
        await send(pilot, "go", wait=False)
        await until(pilot, "Paused before join")
        original = state.session
        await pilot.press("e")
        await choose(pilot, "Output of start", "of start")
        await pilot.press("ctrl+a", *"right", "ctrl+s")
        await until(pilot, "left, right did not get the edited output")
        for key in keys:
            await pilot.press(key)
            if key in ("n", "c"):
                await until(pilot, "a rerun stale" if key == "n" else "^k d a Rerun stale")
        await until(pilot, lambda: state.session is not original and state.debugger.pause)
        assert states(state.trace) == {"start": "ok", "left": "skipped", "right": "ok", "join": "paused"}
        await pilot.press("f5")
        await until(pilot, lambda: state.turn is None)


async def test_again_takes_the_model_chosen_since_and_offers_no_diff_with_a_failure(workspace_of):
    models = Scripted({"start": lambda request: "fine" if request.llm == "best" else ModelError("down")})
    async with open_studio(workspace_of(files()).root, models) as pilot:
        await send(pilot, "go")
        pilot.app.state.choose(llm="best")
        await pilot.press("ctrl+r")
        await until(pilot, "fine")
        await settled(pilot)
        assert "This is a fork" not in screen_text(pilot.app)


async def test_with_no_model_a_tool_is_called_from_a_pause_and_asks_the_user(workspace_of):
    config = CHARGING | {"tools": {"charge": {"handler": "tools:charge", "approval": "confirm"}}}
    workspace = workspace_of(files(config, start={"tools": "charge", "llm": "dry-run"}))
    async with open_studio(trusted(workspace.root)) as pilot:
        await send(pilot, "go")
        assert "dry-run calls no tool" in screen_text(pilot.app)
        assert "not in what the model was sent" not in screen_text(pilot.app)
        await pilot.press("ctrl+k", "d", "n")
        await send(pilot, "go", wait=False)
        await until(pilot, "Paused before start")
        await pilot.press("e")
        await choose(pilot, "Make the model call a tool", "call a")
        await until(pilot, "ctrl+s call")
        await pilot.press("7", "ctrl+s")
        await until(pilot, "✎ start call")
        await pilot.press("c")
        await until(pilot, lambda: pilot.app.state.turn is None)
        await send(pilot, "yes")
        assert charges(workspace) == ["7"]


async def test_the_step_view_shows_what_was_passed_and_takes_the_keys_of_the_pause(workspace_of):
    prompt = "Use {{previous_output}}"
    chain = files(middle={"after": "start", "prompt": prompt}, last={"after": "middle", "prompt": prompt})
    async with open_studio(workspace_of(chain).root, Scripted({"start": "old", "middle": "half"})) as pilot:
        state = pilot.app.state

        async def step_input():
            await pilot.press("ctrl+k", "d", "s")
            await until(pilot, "tab section")
            return pilot.app.screen.sections["Input"]

        await pilot.press("f9")
        await choose(pilot, "Breakpoints", "last")
        await send(pilot, "go", wait=False)
        await until(pilot, "Paused before last")
        original, box = state.session, await step_input()
        assert box.text == "After middle\n\nFrom middle:\nhalf\n\nMessage:\ngo"
        await pilot.press("left", "left", "e")
        await until(pilot, "ctrl+s accept")
        await pilot.press("ctrl+a", *"new", "ctrl+s")
        await until(pilot, "Run the later steps again?")
        await pilot.press("escape", "right")
        assert "From start, before your edit:\nold" in box.text
        await pilot.press("a")
        await until(pilot, lambda: state.session is not original and state.debugger.pause)
        box = await step_input()
        await pilot.press("left")
        assert "From start, as edited:\nnew" in box.text
        await pilot.press("c")
        await until(pilot, lambda: state.turn is None)
        await step_input()
        await pilot.press("c")
        assert "tab section" in screen_text(pilot.app)
