"""Calls that wait for the user or for staff, in the library."""

import asyncio
from contextlib import closing

import pytest

from studio import InputError, Queue, Store, events as ev
from studio.library.expressions import RULE_VARIABLES, holds
from studio.messages import ToolCall
from studio.replay.replay import replay_session
from studio.runtime.earlier_calls import successful_calls
from studio.runtime.held_calls import held_id
from tests.support.scripted import Scripted, calls
from tests.support.shop import Shop

CANCEL = {"orders": [calls("cancel", order="A-1"), "I have cancelled it."]}
APPROVE = ev.StaffAction(kind="approve")


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


async def test_a_rule_refuses_before_anyone_is_asked(shop):
    await shop.say("cancel", {"orders": [calls("cancel", order="B-9"), "No."]})
    [call] = shop.trace.first_step.calls
    assert (call.result, shop.conversation.state.held) == ("Not run: That order is another's.", ())
    assert call.rules[0].tested == {"args.order": '"B-9"', "context.customer.orders": '["A-1", "A-2"]'}


@pytest.mark.parametrize(
    "rule",
    [
        "calls.exists(c, c.name == 'a' && c.args.id == 1 && c.result.items[0].n == 2)",
        "size(calls.filter(c, has(c.args.id) && size(c.args) == 2)) == 1",
        "calls.filter(c, c.name == 'a')[0].result.total == 3",
        "calls.map(c, c).exists(d, d.result.total == 3)",
        "calls.exists(c, 'total' in c.result && c.result.total == 3 && !has(c.result.items[0].x))",
        "calls[0].args.other == 0 && calls.all(c, c.name == 'a')",
    ],
)
def test_a_rule_sees_all_that_it_reads_of_earlier_calls(rule):
    call = ToolCall(id="1", name="a", arguments='{"id": 1, "other": 0}')
    made = ev.ToolFinished(step="s", call=call, status="ok", result='{"total": 3, "items": [{"n": 2}]}')
    earlier = successful_calls([made, made.changed(status="waiting")], rule)
    assert holds(rule, {"calls": earlier}, RULE_VARIABLES)


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("", "{}", True),
        ('{"to": {"city": "York", "zip": 1}, "n": 2}', '{"n":2,"to":{"zip":1,"city":"York"}}', True),
        ('{"amount": 50}', '{"amount": 50.0}', True),
        ('{"amount": 50}', '{"amount": 50.5}', False),
        ('{"amount": 1}', '{"amount": true}', False),
        ('{"amount": ', "{}", False),
    ],
)
def test_a_regenerated_call_is_the_same_however_its_json_is_written(one, other, is_same):
    first, second = (ToolCall(id=text, name="pay", arguments=text) for text in (one, other))
    assert (first.identity == second.identity) == is_same
    assert (held_id(first, "here") == held_id(second, "here")) == is_same


@pytest.mark.parametrize(
    ("answer", "runs"), [("Yes, cancel order A-1 [gift]", 1), ("Yes, cancel order A-1", 0)]
)
async def test_a_yes_that_names_part_of_a_value_is_left_to_the_model(tmp_path, answer, runs):
    shop = Shop(tmp_path, {"context": {"customer": {"value": {"orders": ["A-1 [gift]"]}}}})
    await shop.say("cancel it", {"orders": [calls("cancel", order="A-1 [gift]")]})
    await shop.say(answer, {"orders": "Right."})
    assert len(shop.ran) == runs


async def test_a_yes_runs_the_stored_call_once_and_replays(shop):
    shop.conversation = shop.workspace.session()
    assert (await shop.say("cancel it", CANCEL), shop.ran) == ("Cancel order A-1?", [])
    assert await shop.say("Oh, yes please!", {"orders": "Done."}) == "Done."
    sent = shop.models.requests[0].messages
    assert [message.role for message in sent[-3:]] == ["user", "assistant", "tool"]
    assert shop.conversation.sent_messages(shop.trace, shop.trace.first_step, None) == list(sent)
    await shop.say("yes")
    assert shop.ran == [("cancel", "A-1")]
    assert await replay_session(shop.workspace, shop.conversation, shop.workspace.library()) == (3, None)


@pytest.mark.parametrize("answer", ["No thanks", "no, cancel the other one", "nein"])
async def test_no_model_overrules_a_no(shop, answer):
    await shop.say("cancel it", CANCEL)
    await shop.say(answer, {"orders": [calls("confirm_call"), "Fine."]})
    await shop.say("yes")
    assert shop.ran == []


@pytest.mark.parametrize("confirms", [True, False])
async def test_the_model_reads_any_other_answer(shop, confirms):
    await shop.say("cancel it", CANCEL)
    await shop.say("cancel away, my friend", {"orders": [*[calls("confirm_call")] * 2 * confirms, "Well."]})
    await shop.say("yes")
    assert shop.ran == [("cancel", "A-1")] * confirms


async def test_rules_are_checked_again_just_before_the_call(shop):
    await shop.say("cancel it", CANCEL)
    await shop.say("yes", context={"customer": {"orders": []}})
    assert shop.ran == []


@pytest.mark.parametrize("answer", ["yes", "that sounds right to me"])
async def test_later_steps_wait_and_finished_ones_never_run_again(tmp_path, answer):
    shop = Shop(
        tmp_path,
        triage={"triggers": ["problem"], "tools": ["look_up"]},
        act={"after": "triage", "tools": ["refund", "look_up"]},
        tell={"after": "act", "reply": True, "prompt": "{{steps.triage}} {{message}}"},
    )
    script = {"triage": "urgent", "act": [calls("look_up"), calls("refund", amount=900)]}
    assert await shop.say("a problem", script) == "Please confirm: refund\n- amount: 900"
    assert "staff" in await shop.say(answer, {"(confirm)": calls("confirm_call")})
    assert await shop.say("", {"act": "paid", "tell": "It is paid."}, staff=APPROVE) == "It is paid."
    act, tell = shop.models.requests
    assert [call.name for message in act.messages for call in message.tool_calls][-4:-1] == [
        "look_up",
        "refund",
        "refund",
    ]
    assert tell.messages[0].content == "urgent a problem"
    assert shop.ran == [("look_up",), ("refund", 900)]


async def test_two_approvals_at_once_run_the_call_once(shop, store_url):
    with closing(Store(store_url)) as store, closing(Store(store_url)) as other:
        shop.conversation = store.new()
        await shop.say("credit me", {"money": [calls("credit", amount=5), "I have asked."]})
        await shop.say("any credit yet?", {"money": [calls("credit", amount=5), "Not yet."]})
        shop.workspace.models = Scripted({"money": "You have it."})
        queues = [Queue(shop.workspace, opened) for opened in (store, other)]
        [item] = await queues[0].items()
        outcomes = await asyncio.gather(*(queue.approve(item.id) for queue in queues), return_exceptions=True)
        assert sorted(type(outcome).__name__ for outcome in outcomes) == ["InputError", "TurnFinished"]
        assert (shop.ran, await queues[0].items()) == ([("credit", 5)], [])
        assert (await store.load(item.conversation)).history[-1].content == "You have it."
        with pytest.raises(InputError, match="decided already"):
            await queues[0].refuse(item.id)


async def test_after_a_hand_off_nothing_runs_until_staff_hand_back(shop, store_url):
    with closing(Store(store_url)) as store:
        shop.conversation, queue = store.new(), Queue(shop.workspace, store)
        await shop.say("a person", {"human": [calls("ticket"), calls("look_up"), "One moment."]})
        assert (await shop.say("cancel it", CANCEL), shop.models.requests) == ("", [])
        [item] = await queue.items()
        await queue.reply(item.id, "Ann here.")
        await queue.hand_back(item.id)
        await shop.say("thanks")
        said = [message.content for message in shop.models.requests[0].messages[-3:]]
        assert (said, shop.ran, await queue.items()) == (
            ["cancel it", "Ann here.", "thanks"],
            [("ticket",)],
            [],
        )


async def test_text_that_hits_a_guard_stays_out_of_later_requests(tmp_path):
    guards = {
        "cards": {"on": "message", "pattern": r"/\d{16}/", "say": "No cards."},
        "rude": {"on": "message", "handler": "tools:is_rude", "say": "Be kind."},
        "facts": {"on": "reply", "grounded": True, "say": "Let me check."},
    }
    shop = Shop(tmp_path, {"guards": guards})
    replies = [await shop.say(text) for text in ("> 4111111111111111", "idiot", "boom")]
    assert (replies, shop.models.requests) == (["No cards.", "Be kind.", "Be kind."], [])
    assert await shop.say("cancel", {"orders": "It costs $73."}) == "Let me check."
    await shop.say("cancel")
    sent = " ".join(message.content for message in shop.models.requests[0].messages)
    assert not any(text in sent for text in ("4111", "idiot", "73"))


async def test_a_skill_says_its_words_with_no_model(tmp_path):
    shop = Shop(tmp_path, hours={"triggers": ["open"], "say": "Orders: {{context.customer.orders.0}}."})
    assert (await shop.say("are you open?"), shop.models.requests) == ("Orders: A-1.", [])
