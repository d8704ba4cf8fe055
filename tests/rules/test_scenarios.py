"""Confirmation, approval, hand-off and guards in scenarios, saved sessions, replay and forks."""

import json
import time

import pytest

from studio import events as ev
from studio.checks.scenarios.saver import ScenarioSaver
from studio.replay.fork import fork
from studio.replay.replay import replay_session
from studio.replay.session_diff import diff_sessions
from studio.sessions.markdown import write_markdown
from studio.traffic.source import Source
from tests.support.cli import studio
from tests.support.files import write_files
from tests.support.loopback import Call, Loopback, Reply
from tests.support.scripted import Scripted, calls
from tests.support.shop import Shop, shop_files

GUARDS = {
    "cards": {"on": "message", "pattern": r"/\d{16}/", "say": "No cards."},
    "rude": {"on": "message", "handler": "tools:is_rude", "say": "Be kind."},
}
SCENARIO = """
llm = "lab/small"
leave_waiting = "refund"
fixtures = [{ tool = "cancel", returns = "ok" }, { tool = "refund", returns = "ok" }, { tool = "ticket", returns = 1 }]

[[turns]]
message = "cancel B-9"
expect.refused = { tool = "cancel", arguments = { order = "B-9" } }
expect.held = []

[[turns]]
message = "cancel A-1"
expect.held = "cancel"

[[turns]]
confirm = true
expect.calls = "cancel"

[[turns]]
message = "refund 900"

[[turns]]
message = "yes"
expect.held = { tool = "refund", arguments = { amount = 900 } }

[[turns]]
staff = "approve"
expect.calls = "refund"
expect.guards = []

[[turns]]
message = "you idiot"
expect.guards = "rude"

[[turns]]
message = "a person"
expect.handed_off = true

[[turns]]
staff_reply = "Ann here."
expect.reply_contains = "Ann"

[[turns]]
staff = "hand-back"
expect.handed_off = false
"""


def clerk(request):
    if request.system.startswith("You check"):
        return json.dumps({"reason": "It is.", "passed": True})
    verb, _, value = request.last.partition(" ")
    if request.messages[-1]["role"] != "user":
        return "Well."
    made = {"cancel": Call("cancel", {"order": value}), "refund": Call("refund", {"amount": 900})}
    return Reply(calls=[made.get(verb, Call("ticket", {}))])


def report(root, *arguments):
    return json.loads(studio(root, "test", "--json", *arguments).stdout)["scenarios"][0]


def test_a_scenario_plays_user_and_staff_and_replays_its_guards(tmp_path):
    with Loopback(clerk) as server:
        polite = {"on": "reply", "rubric": "It is polite.", "llm": "lab/small", "say": "Sorry."}
        files = shop_files({"guards": GUARDS | {"polite": polite}})
        files["studio.toml"] += server.provider()
        write_files(tmp_path, files | {"checks/all.toml": SCENARIO})
        assert report(tmp_path, "--record")["failures"] == []
        server.requests.clear()
        write_files(tmp_path, {"tools.py": files["tools.py"].replace('"idiot" in words', "False")})
        assert (report(tmp_path)["status"], server.requests) == ("passed", [])
        assert "expected rude to hit" in str(report(tmp_path, "--live")["failures"])
    write_files(
        tmp_path, {"checks/all.toml": SCENARIO.replace('expect.held = "cancel"', 'expect.calls = "cancel"')}
    )
    assert "expected a call of cancel" in str(report(tmp_path)["failures"])


@pytest.mark.parametrize(
    ("message", "tool", "status"),
    [("cancel A-1", "refund", "failed"), ("a person", "cancel", "known"), ("a person", "ticket", "failed")],
)
def test_a_known_failure_excuses_a_call_that_does_not_wait_only_if_it_was_never_made(
    tmp_path, message, tool, status
):
    start = SCENARIO.partition("[[turns]]")[0]
    scenario = f'known_failure = "It forgets."{start}[[turns]]\nmessage = "{message}"\nexpect.held = "{tool}"'
    with Loopback(clerk) as server:
        files = shop_files({})
        files["studio.toml"] += server.provider()
        write_files(tmp_path, files | {"checks/all.toml": scenario})
        assert report(tmp_path, "--record")["status"] == status


@pytest.fixture
async def shop(tmp_path):
    shop = Shop(tmp_path, {"guards": GUARDS})
    shop.conversation = shop.workspace.session()
    await shop.say("cancel", {"orders": [calls("cancel", order="B-9"), calls("cancel", order="A-1")]})
    await shop.say("cancel away then", {"orders": [calls("confirm_call"), "Done."]})
    await shop.say("refund", {"money": calls("refund", amount=900)})
    await shop.say("No", confirm=True)
    await shop.say("", {"money": "Paid."}, staff=ev.StaffAction(kind="approve"))
    await shop.say("4111111111111111")
    await shop.say("ann@example.com is an idiot")
    await shop.say("a person", {"human": [calls("ticket"), "One moment."]})
    await shop.say("hello?")
    await shop.say("", staff=ev.StaffAction(kind="reply", text="Ann here."))
    await shop.say("", staff=ev.StaffAction(kind="hand-back"))
    return shop


async def test_a_saved_session_passes_offline(shop):
    saver = ScenarioSaver(shop.workspace, shop.conversation, shop.workspace.library())
    draft = await saver.draft("rules", saver.suggested_redactions())
    assert (draft.outcome.error, draft.outcome.failures) == (None, [])
    for line in (
        'staff = "approve"',
        "confirm = true",
        'expect.guards = ["rude"]',
        "expect.handed_off = true",
    ):
        assert line in draft.scenario
    assert "ann@example.com" not in draft.scenario + draft.recording


async def test_a_session_replays_and_forks_long_after_its_calls_would_have_lapsed(shop, monkeypatch):
    later = time.time() + 10**7
    monkeypatch.setattr(time, "time", lambda: later)
    session = shop.conversation
    assert await replay_session(shop.workspace, session, shop.workspace.library()) == (11, None)
    again = fork(shop.workspace, session, 5, models=Scripted({"money": "It is paid."}))
    assert ((await again.turn.wait()).reply, len(shop.ran)) == ("It is paid.", 3)
    rows = {row.aspect: row.a for turn in diff_sessions(session, again.session) for row in turn.rows}
    assert (rows["staff"], "hit guard rude" in rows["guard"]) == ("staff hand the conversation back", True)


async def test_replay_notices_a_guard_that_has_gone(shop, tmp_path):
    write_files(tmp_path, shop_files())
    number, difference = await replay_session(shop.workspace, shop.conversation, shop.workspace.library())
    assert (number, difference.headline) == (6, "the guards changed")


async def test_staff_turns_are_no_messages_of_the_inbox(shop):
    messages = Source(shop.workspace.sessions_folder).read()
    assert [message.line for message in messages] == [1, 2, 3, 4, 6, 7, 8, 9]


async def test_an_export_shows_staff_rules_and_guards(shop, tmp_path):
    write_markdown(shop.conversation, tmp_path / "out.md")
    text = (tmp_path / "out.md").read_text()
    for part in (
        "*Staff approve the call*",
        "**Staff**",
        'is false, with args.order = "B-9"',
        "hit guard cards",
    ):
        assert part in text
