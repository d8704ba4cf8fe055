"""Labelled messages in training/, and the setting that trades wrong routes against abstentions."""

import json

from tests.routing.stays import CHECKOUT, STAYS, verdict


def taught(routing, labels, skills=STAYS, config=""):
    route = routing(skills, config)
    lines = [
        json.dumps({"message": message} | (label if isinstance(label, dict) else {"expect": label}))
        for message, label in labels.items()
    ]
    file = route.workspace.library().folder / "training" / "labelled.jsonl"
    file.parent.mkdir(exist_ok=True)
    file.write_text("\n".join(lines))
    return route


def test_a_label_carries_over_to_other_wordings(encoder, routing):
    wasps, ferry = "we found wasps nesting in the porch", "can I book a ferry ticket for Saturday?"
    assert [routing(STAYS)(message).skills for message in (wasps, ferry)] == [(), ("booking",)]
    route = taught(
        routing, {"there is a wasps' nest by the door": ["repairs"], "I want to book a ferry ticket": []}
    )
    assert [route(message).skills for message in (wasps, ferry)] == [("repairs",), ()]


def test_a_labelled_message_goes_where_its_label_says(either_model, routing):
    labels = {"check out my new hat": [], "checkout the leak": ["repairs"], "all of it": ["booking", "tips"]}
    route = taught(routing, labels)
    assert {message: list(route(message).skills) for message in labels} == labels
    assert "labelled no skill" in verdict(route("Check out my new hat!"), "checkout").reason


def test_labels_teach_a_skill_that_has_only_triggers(encoder, routing):
    route = taught(
        routing, {"when do we have to leave?": ["checkout"]}, {"checkout": {"triggers": CHECKOUT["triggers"]}}
    )
    assert route("what time must we leave?").skills == ("checkout",)


def test_a_reply_is_not_learned_without_its_history(either_model, routing):
    history = [{"role": "user", "content": "the oven is dead"}]
    assert (
        taught(routing, {"yes please": {"expect": ["repairs"], "history": history}})("yes please").skills
        == ()
    )


def test_labels_set_how_readily_it_abstains(encoder, routing):
    near_misses = [
        "is the hot tub extra?",
        "can I book a massage?",
        "which pub sells it cheapest?",
        "leave me a map",
        "is the water safe to drink?",
        "recommend a novel",
        "I want to buy a house",
        "six people saw it",
    ]
    labels = {message: [] for message in near_misses} | {"the toilet will not flush at all": ["repairs"]}
    router = (workspace := taught(routing, labels).workspace).router(workspace.library())
    assert router._model("assistant").classifier.shift < 0


def test_min_confidence_trades_wrong_routes_for_abstentions(either_model, routing):
    messages = [
        "we have no hot water",
        "the shower is cold",
        "any good walks?",
        "is there a pub quiz?",
        "play jazz",
    ]
    routed = []
    for least in (0.02, 0.5, 0.995):
        route = routing(STAYS, f"[routing]\nmin_confidence = {least}")
        routed.append({message for message in messages if route(message).skills})
        assert route("recommend a pub").skills == ("tips",)
    assert routed[0] > routed[1] > routed[2]
    assert {message for message in messages if route(message, min_confidence=0.5).skills} == routed[1]


def test_many_single_labels_leave_room_for_two_clear_requests(encoder, routing):
    route = taught(routing, {f"lamp {number} is dead": ["repairs"] for number in range(60)})
    assert set(route("we have no hot water, and can you recommend a pub?").skills) == {"repairs", "tips"}
