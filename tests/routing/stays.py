"""A few skills for the learned tier's tests."""

REPAIRS = {
    "examples": ["the toilet won't flush", "there's no hot water", "the heating has stopped"],
}
BOOKING = {
    "examples": [
        "we need somewhere for next weekend",
        "do you have a cottage for six people?",
        "I want to book a house",
    ],
}
TIPS = {
    "description": "Recommend places to eat and things to do nearby.",
    "examples": ["where's good for dinner?", "which beach is best for children?", "recommend a pub"],
}
CHECKOUT = {
    "triggers": ["check out", "checkout"],
    "examples": ["when do we have to leave?", "where do I leave the keys?", "how early can we arrive?"],
}
STAYS = {"repairs": REPAIRS, "booking": BOOKING, "tips": TIPS, "checkout": CHECKOUT}


def verdict(route, skill):
    return next(one for one in route.candidates if one.skill == skill)
