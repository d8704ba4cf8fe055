"""Routing by examples and descriptions, from the smallest workspace up."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from studio.routing.intent import kernel_ridge
from studio.routing.intent.classifier import fit_classifier
from studio.routing.intent.multi_intent import split
from studio.routing.intent.training_set import NO_SKILLS
from tests.routing.stays import BOOKING, CHECKOUT, REPAIRS, STAYS, TIPS, verdict

TWO = {"repairs": {"examples": REPAIRS["examples"][:2]}, "booking": {"examples": BOOKING["examples"][:2]}}
OUT_OF_SCOPE = [
    "what is the capital of France?",
    "how do I bake bread",
    "play some jazz",
    "hi",
    "我的厕所坏了",
    "🙂",
]


def test_two_skills_of_two_examples_take_paraphrases(encoder, routing):
    route = routing(TWO)
    assert route("the shower is cold").skills == ("repairs",)
    assert route("any rooms free on Friday?").skills == ("booking",)
    assert route("the shower is cold").tier == "examples"


@pytest.mark.parametrize("skills", [TWO, STAYS, {"repairs": REPAIRS}], ids=["two", "four", "one"])
def test_it_abstains_with_no_tuning(either_model, routing, skills):
    route = routing(skills)
    for message in OUT_OF_SCOPE:
        assert (route(message).skills, route(message).ambiguous) == ((), True), message


def test_a_description_is_enough(encoder, routing):
    route = routing(
        {
            "pdf": {"description": "Extract text and tables from PDF files, fill forms, merge documents."},
            "commit": {"description": "Generate commit messages by analyzing git diffs."},
        }
    )
    assert route("pull the tables out of this pdf").skills == ("pdf",)
    assert route("write a commit message for my staged changes").skills == ("commit",)
    assert route("write a poem about the sea").skills == ()


def test_many_examples_do_not_drown_one(encoder, routing):
    things = ["toilet", "oven", "shower", "fridge", "kettle", "door", "window", "lamp", "boiler", "tap"]
    faults = [f"the {thing} {fault}" for thing in things for fault in ("is broken", "is stuck", "has failed")]
    route = routing(
        {"repairs": {"examples": faults}, "parking": {"examples": ["where can we leave the car?"]}}
    )
    assert route("is there somewhere to park the car?").skills == ("parking",)
    assert route("the microwave is broken").skills == ("repairs",)


def test_a_message_added_as_an_example_goes_there_and_only_there(either_model, routing):
    message = "there's no hot water, and also recommend a pub"
    assert set(routing(STAYS)(message).skills) == {"repairs", "tips"}
    route = routing(STAYS | {"booking": {"examples": [*BOOKING["examples"], message]}})
    assert route(message).skills == ("booking",)


def test_every_skill_has_its_evidence(either_model, routing):
    route = routing(STAYS)("we have no hot water")
    best = route.candidates[0]
    assert (best.skill, best.verdict, best.example) == ("repairs", "primary", "there's no hot water")
    assert {"hot", "water"} <= set(best.words) and best.example in best.reason
    scores = [one.score for one in route.candidates]
    assert scores == sorted(scores, reverse=True) and len(scores) == len(STAYS)


def test_confidence_tells_a_served_message_from_another(encoder, routing):
    served, other = map(routing(STAYS), ["we have no hot water", "how do I bake bread"])
    assert served.candidates[0].skill == "repairs"
    assert served.confidence > 0.5 > other.confidence


def test_equal_skills_are_ambiguous_until_one_has_priority(either_model, routing):
    route = routing({"b": REPAIRS, "a": REPAIRS, "tips": TIPS})("there's no hot water")
    assert (route.skills, route.ambiguous, verdict(route, "b").beaten_by) == (("a",), True, "a")
    route = routing({"b": REPAIRS | {"priority": 1}})("there's no hot water")
    assert (route.skills, route.ambiguous) == (("b",), False)


def test_an_ineligible_skills_message_does_not_go_to_the_runner_up(either_model, routing):
    ask = routing(STAYS | {"repairs": REPAIRS | {"requires": "stay"}}, "[context.stay]")
    route = ask("we have no hot water")
    assert (route.skills, verdict(route, "repairs").verdict) == ((), "ineligible")
    assert ask("we have no hot water", context={"stay"}).skills == ("repairs",)


def test_an_eligible_twin_takes_the_message(either_model, routing):
    ask = routing({"a": REPAIRS | {"requires": "stay"}, "b": REPAIRS, "tips": TIPS}, "[context.stay]")
    assert ask("we have no hot water").skills == ("b",)


def test_unless_vetoes_a_match_by_examples(either_model, routing):
    route = routing(STAYS | {"repairs": REPAIRS | {"unless": "no problem"}})("no hot water, no problem")
    assert "repairs" not in route.skills and verdict(route, "repairs").verdict == "vetoed"


def test_a_skill_with_triggers_alone_is_never_guessed_at(encoder, routing):
    assert routing({"leaks": {"triggers": "leaking"}, "tips": TIPS})("there is a leak").skills == ()


def test_two_requests_reach_two_skills(either_model, routing):
    route = routing(STAYS)
    assert set(route("we have no hot water, and can you recommend a pub?").skills) == {"repairs", "tips"}
    assert route("we have no hot water and the heating has stopped").skills == ("repairs",)
    single = route("we have no hot water, and can you recommend a pub?", mode="single")
    assert [one.verdict for one in single.candidates[:2]] == ["primary", "lost"]


@pytest.mark.parametrize(
    ("message", "clauses"),
    [("sprawdz pogode i zagraj muzyke", 2), ("lamp kapot en douche koud", 2), ("when can i get the keys", 0)],
)
def test_a_word_that_joins_in_one_language_does_not_split_english(message, clauses):
    classifier = fit_classifier(NO_SKILLS, None)
    assert len(split(classifier, classifier.predict(message))) == clauses


@pytest.mark.parametrize("checkout", [CHECKOUT, {"triggers": "checkout"}], ids=["examples", "bare"])
def test_a_trigger_and_an_example_compose(either_model, routing, checkout):
    route = routing(STAYS | {"checkout": checkout})("We have no hot water. What time is checkout?")
    assert (route.skills, route.ambiguous) == (("checkout", "repairs"), False)


def test_a_trigger_in_another_skills_message_loses_aloud(encoder, routing):
    route = routing(STAYS)("which beach should we check out with the children?")
    assert (route.skills, route.ambiguous) == (("tips",), True)
    assert verdict(route, "checkout").beaten_by == "tips" and "check out" in route.notes[0]


def test_a_trigger_with_no_examples_is_doubted_but_stands(either_model, routing):
    route = routing(STAYS | {"checkout": {"triggers": "check out"}})("which beach is best to check out?")
    assert (route.skills, route.ambiguous) == (("checkout",), True)
    assert "reads like tips" in route.notes[0]


def test_a_trigger_in_a_message_for_no_skill_is_doubted(encoder, routing):
    ask = routing(STAYS | {"repairs": REPAIRS | {"triggers": "blocked"}})
    assert ask("I blocked my ex on instagram yesterday").ambiguous
    assert not ask("the kitchen sink is blocked").ambiguous


def test_a_long_message_is_read_at_both_ends(encoder, routing):
    route = routing(STAYS)("lorem ipsum dolor " * 10_000 + ". Also, can you recommend a pub?")
    assert "tips" in route.skills


def test_a_large_workspace_routes_without_the_full_solve(either_model, routing, monkeypatch):
    monkeypatch.setattr(kernel_ridge, "_EXACT_ROWS", 150)
    route = routing(STAYS | {"large": {"examples": ["only in this test"]}})
    assert route("we have no hot water").skills == ("repairs",)
    assert route("how do I bake bread").skills == ()


def test_threads_agree(encoder, routing):
    route = routing(STAYS | {"threads": {"examples": ["only in this test"]}})
    messages = [
        f"the heating stopped {hours} hours ago, and where is good for dinner?" for hours in range(24)
    ]
    route.workspace.router(route.workspace.library())
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(route, messages)) == list(map(route, messages))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=20)
@given(
    examples=st.lists(st.lists(st.text(max_size=12), max_size=3), min_size=3, max_size=3),
    said=st.lists(
        st.text(max_size=30) | st.sampled_from(["yes", "?", "and", "a, b. c?"]), min_size=1, max_size=4
    ),
)
def test_any_text_gets_one_verdict_for_each_skill(either_model, routing, examples, said):
    route = routing({f"s{number}": {"examples": each} for number, each in enumerate(examples)})(*said)
    assert sorted(one.skill for one in route.candidates) == ["s0", "s1", "s2"]
    assert route.skills == tuple(one.skill for one in route.candidates[: len(route.skills)])
    assert all(one.score is None or 0 <= one.score <= 1 for one in route.candidates)


def test_grammar_in_common_with_a_few_examples_is_no_sure_match(encoder, routing):
    ask = routing(
        {
            "billing": {"examples": ["I was charged twice", "where is my invoice"]},
            "shipping": {"examples": ["where is my package", "my order has not arrived"]},
        }
    )
    assert ask("I was happy").skills == () and ask("where is my mind").ambiguous
    assert ask("where are my packages").skills == ("shipping",)


def test_emoji_are_words(either_model, routing):
    route = routing(
        {"happy": {"examples": ["🎉", "lovely stay"]}, "angry": {"examples": ["😡", "dreadful stay"]}}
    )
    assert [route(message).skills for message in ("🎉", "😡😡😡", "🐙")] == [("happy",), ("angry",), ()]


def test_a_bare_number_selects_only_a_skill_with_such_an_example(either_model, routing):
    skills = STAYS | {"tip": {"examples": ["tip 15", "add 20 for the cleaner", "leave 50"]}}
    assert [routing(skills)(number).skills for number in ("15", "50.00", "2 0")] == [(), (), ()]
    assert routing(skills | {"orders": {"examples": ["884213", "884290"]}})("884217").skills == ("orders",)


@pytest.mark.parametrize("repeats", [1, 8])
def test_a_request_in_the_middle_of_a_letter_is_found(encoder, routing, repeats):
    news = [
        "I hope that this finds you well after the winter.",
        "Our daughter has just finished her exams, and is waiting for the results.",
        "My husband retired in March and has taken up the cello.",
        "The drive down took longer than last year because of the roadworks.",
        "We are all looking forward to the wedding in the autumn.",
    ]
    letter = " ".join(f"{sentence[:-1]}{' again' * turn}." for turn in range(repeats) for sentence in news)
    route = routing(STAYS)
    assert route(f"{letter} The heating stopped working last night. {letter}").skills == ("repairs",)
    assert route(f"{letter} {letter}").skills == ()


def test_quoted_mail_is_not_classified(either_model, routing):
    route = routing(STAYS)(
        "Can you recommend a pub?\n\nOn 3 May 2026, Ann <ann@example.com> wrote:\n> there's no hot water"
    )
    assert route.skills == ("tips",)


def test_a_refused_trigger_never_leads(either_model, routing):
    route = routing(STAYS | {"repairs": REPAIRS | {"triggers": ["plumber", "hot water"]}})
    refused = route("We do not need a plumber, only a good pub for dinner")
    assert (refused.skills, refused.ambiguous) == (("tips",), True)
    assert "refuses" in verdict(refused, "repairs").reason
    assert route("no need for a plumber").ambiguous
    assert "repairs" in route("we don't have hot water, and can you recommend a pub?").skills


@pytest.mark.parametrize("mode", ["single", "multi"])
@pytest.mark.parametrize(
    "greeting", [{"triggers": ["hello", "hey"], "priority": 1}, {"examples": ["hello", "hey there"]}]
)
def test_a_greeting_never_displaces_a_request(encoder, routing, greeting, mode):
    route = routing(STAYS | {"greeting": greeting})
    for message, skill in (("hey, heating dead, freezing here", "repairs"), ("Hello! Checkout?", "checkout")):
        assert route(message, mode=mode).skills == (skill,)
    assert route("hello", mode=mode).skills == ("greeting",)


def test_examples_settle_equal_triggers(either_model, routing):
    about = {"triggers": "wifi", "examples": ["what's the wifi password?", "which network do I join?"]}
    fault = {"triggers": "wifi", "examples": ["the wifi keeps dropping", "the internet is very slow"]}
    route = routing({"about": about, "fault": fault})
    found = route("our wifi is slow and keeps dropping out", mode="single")
    assert (found.skills, found.ambiguous) == (("fault",), False)
    assert "the examples favour it" in verdict(found, "about").reason
    assert route("password for the wifi?", mode="single").skills == ("about",)


@pytest.mark.parametrize(
    "message", ["die Heizung ist kaputt und wo gibt es gute Pizza", "暖气坏了然后哪里有好吃的披萨"]
)
def test_requests_are_told_apart_in_other_languages(routing, message):
    heating = ["die Heizung ist kaputt", "die Heizung bleibt kalt", "暖气坏了", "暖气不热"]
    food = ["wo gibt es gute Pizza", "ein gutes Restaurant", "哪里有好吃的披萨", "推荐一家餐厅"]
    assert set(routing({"heating": {"examples": heating}, "food": {"examples": food}})(message).skills) == {
        "heating",
        "food",
    }


def test_bulk_routing_explains_only_the_contenders_and_what_is_asked_for(routing):
    route = routing(STAYS | {f"other{number}": {"examples": [f"thing {number}"]} for number in range(20)})
    full = route("we have no hot water")
    brief = route("we have no hot water", explain=[full.candidates[-1].skill])
    assert (
        brief.candidates[:-1] == full.candidates[:6]
        and brief.candidates[-1].skill == full.candidates[-1].skill
    )
