import random

import pytest

from studio.grounding import request_texts, ungrounded, ungrounded_in_turn
from studio.messages import Message, ToolSpec
from tests.support.chains import files


@pytest.mark.parametrize(
    ("reply", "source"),
    [
        ("That is $1,250.00.", '{"total": 1250}'),
        ("Das macht 1.250,50 €.", '{"total": 1250.5}'),
        ("Cela fait 1 250,50 €", "1,250.5"),
        ("₹1,25,000", "125000"),
        ("15% off, or 2k points", '{"rate": 0.15, "points": 2000}'),
        ("Sizes 38 and 40", "[36,38,40]"),
        ("It leaves at 3 PM on May 20th, 2024.", '"2024-05-20T15:00:00Z"'),
        ("Am 20. März um 15 Uhr", "2024-03-20 15:00"),
        ("On 20/05/2024", "May 20, 2024"),
        ("From May 20 to 22, 2-3 pm", "2024-05-20 14:00, 2024-05-22 15:00"),
        ("At 3 pm or 12:00", "come at three, or noon"),
        ("Order **a-17**, flight BA117", "A17 on BA 117"),
        ("The card ending in 4242", "4000 0566 5566 4242"),
        ("Call (555) 010-9999 or 07700 900123", "5550109999, +44 7700 900123"),
        ("See [this](https://www.Shop.example/a/).", '{"url": "http:\\/\\/shop.example\\/a"}'),
        ("It is €40, code 77", '"\\u20ac40\\n77"'),
        ("Write to Ana@home.example.", "ana@home.example"),
        ("It is at 12 Baker St.", '{"house": 12, "street": "Baker Street"}'),
        ("25 guests for 3 nights, code 4471", "Twenty-five of us, three nights. It is four four seven one"),
        ("23 Gäste", "Wir sind dreiundzwanzig und kommen mit dem Zug"),
        ("٤٢ and 10kg in a 24-hour day", "42, 10 kg, 24 hours"),
        ("1. Tea\n2) Milk\n**Option 1:** this\n**Option 2:** that", ""),
        ("IMPORTANT: no facts", ""),
    ],
)
def test_a_fact_is_grounded_however_it_is_written(reply, source):
    assert ungrounded(reply, [source]) == []


@pytest.mark.parametrize(
    ("reply", "source", "text", "kind"),
    [
        ("That is $125.", "1250 or 12.5", "$125", "price"),
        ("We have 20 left", "2024-05-20", "20", "number"),
        ("We have 2 left", "1. Tea\n2. Milk is due", "2", "number"),
        ("On May 21.", "2024-05-20, 21 seats", "May 21", "date"),
        ("At 3 am", "15:00", "3 am", "time"),
        ("Task T-15 is open", "T-14 and 15", "T-15", "code"),
        ("Booking QWERTZ", "QWERTY", "QWERTZ", "code"),
        ("Booking 4WQ151", "4WQ150", "4WQ151", "code"),
        ("Call 555-010-9998", "555-010-9999", "555-010-9998", "number"),
        ("(https://shop.example/b)", "https://shop.example/a", "https://shop.example/b", "link"),
        ("Try shop.com.", "myshop.com", "shop.com", "link"),
        ("é an@home.example", "ana@home.example", "an@home.example", "address"),
        ("12 Barker Street", "12 Baker Street", "12 Barker Street", "address"),
        ("1. Pay 30 now", "", "30", "number"),
        ("价格是45元", "价格是46元", "45", "number"),
    ],
)
def test_an_invented_fact_is_found_with_its_place(reply, source, text, kind):
    [fact] = ungrounded(reply, [source])
    assert (fact.text, fact.kind, reply[fact.start : fact.end]) == (text, kind, text)


def test_any_text_is_grounded_in_itself():
    pieces = [
        *"0123456789" * 3,
        *" ,.:-/$%'()+_\n@",
        "May",
        "pm",
        "A",
        "th",
        "k",
        "x.com",
        "é",
        "٤",
        "\ud800",
    ]
    generator = random.Random(1)
    for _ in range(3000):
        text = "".join(generator.choices(pieces, k=generator.randint(1, 14)))
        assert ungrounded(text, [text]) == [], text


def test_the_reply_is_not_its_own_source():
    said = [("assistant", "11"), ("user", "22"), ("assistant", "33"), ("tool", "44")]
    messages = [Message(role=role, content=content) for role, content in said]
    sources = request_texts(messages, [ToolSpec(name="book", description="At most 55")])
    assert [fact.text for fact in ungrounded("11, 22, 33, 44, 55", sources)] == ["33"]


async def test_dry_run_invents_nothing_for_the_chat_or_for_a_guard(workspace_of):
    guards = {"facts": {"on": "reply", "grounded": True, "say": "Let me check."}}
    workspace = workspace_of(files({"guards": guards}, start={"llm": "dry-run"}))
    turn = workspace.turn("go")
    assert (await turn.wait()).reply.startswith("Dry run")
    assert ungrounded_in_turn(turn.conversation, turn.trace) == []
