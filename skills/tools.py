"""The handlers that studio.toml names, over sample data. A signature and docstring make a tool's schema."""

from copy import deepcopy
from typing import Any

from studio import ToolContext

HOMES = {
    "Gull Cottage": {
        "sleeps": 4,
        "per_night": 120,
        "wifi_network": "GullGuest",
        "wifi_password": "saltwater",
        "parking": "bay 3",
    },
    "The Net Loft": {
        "sleeps": 2,
        "per_night": 85,
        "wifi_network": "NetLoft",
        "wifi_password": "mackerel",
        "parking": "on the quay",
    },
    "Lighthouse Barn": {
        "sleeps": 8,
        "per_night": 260,
        "wifi_network": "Barn",
        "wifi_password": "beacon22",
        "parking": "in the yard",
    },
}
NIGHTS_BOOKED = {"Gull Cottage": 22, "The Net Loft": 17, "Lighthouse Barn": 9}
SAMPLE: dict[str, dict[str, Any]] = {
    "bookings": {
        "B-1": {"home": "Gull Cottage", "surname": "Reed", "status": "booked"},
        "B-7": {"home": "The Net Loft", "surname": "Alvarez", "status": "booked"},
        "B-9": {"home": "Lighthouse Barn", "surname": "Okafor", "status": "booked"},
    },
    "tasks": {
        "T-12": {
            "home": "The Net Loft",
            "problem": "The boiler cuts out",
            "status": "engineer booked for Friday",
        },
        "T-13": {"home": "The Net Loft", "problem": "No hot water", "status": "waiting for a part"},
    },
}
RECORDS = deepcopy(SAMPLE)
"""What the tools change. Yours would be a database."""
TEST_RECORDS: dict[str, dict[str, dict[str, Any]]] = {}
"""A copy for each test run, so that runs can go side by side."""


def _records(ctx: ToolContext) -> dict[str, dict[str, Any]]:
    return TEST_RECORDS.get(ctx.session, RECORDS)


def reset_records(ctx: ToolContext) -> dict[str, bool]:
    """Give this test run records of its own."""
    TEST_RECORDS[ctx.session] = deepcopy(SAMPLE)
    return {"reset": True}


def read_records(ctx: ToolContext) -> dict[str, dict[str, Any]]:
    """Every booking and repair, for a test to check."""
    return _records(ctx)


def find_stay(ctx: ToolContext) -> dict[str, str]:
    """A real handler would look up ctx.sender's booking."""
    return {"id": "B-1", "home": "Gull Cottage"}


def find_booking(reference: str, surname: str, ctx: ToolContext) -> dict[str, object]:
    """Find the guest's booking from its reference and their surname."""
    reference = reference.strip().upper()
    booking = _records(ctx)["bookings"].get(reference)
    if booking and booking["surname"].casefold() == surname.strip().casefold():
        return {"stay": {"id": reference, "home": booking["home"]}}
    return {"found": False}


def _stay(ctx: ToolContext) -> dict[str, str]:
    """The stay comes from ctx, never from the model, so a guest can act only on their own booking."""
    stay = ctx.context["stay"]
    return stay if isinstance(stay, dict) else {"id": str(stay)}


def report_issue(problem: str, ctx: ToolContext) -> dict[str, str]:
    """Log a fault in the guest's home so that someone comes to mend it."""
    tasks = _records(ctx)["tasks"]
    task = f"T-{12 + len(tasks)}"
    tasks[task] = {"home": _stay(ctx).get("home", "unknown"), "problem": problem, "status": "logged"}
    return {"task_number": task, "help_arrives": "within 2 hours"}


def get_task_status(task: str, ctx: ToolContext) -> dict[str, str]:
    """Look up a repair by its task number."""
    found = _records(ctx)["tasks"].get(task.strip().upper())
    return {"task": task, "status": found["status"] if found else "no such task"}


def get_house_guide(ctx: ToolContext) -> dict[str, object]:
    """Get the Wi-Fi password and the parking place of the guest's home."""
    home = HOMES.get(_stay(ctx).get("home", ""), {})
    return {topic: home.get(topic, "ask the host") for topic in ("wifi_network", "wifi_password", "parking")}


def search_homes(guests: int = 2) -> list[dict[str, object]]:
    """Find homes with room for this many guests."""
    return [
        {"home": name, "sleeps": home["sleeps"], "per_night": f"£{home['per_night']}"}
        for name, home in HOMES.items()
        if home["sleeps"] >= guests
    ]


def book_home(home: str, ctx: ToolContext) -> dict[str, str]:
    """Reserve the home that the guest has chosen."""
    bookings = _records(ctx)["bookings"]
    reference = f"B-{7 + len(bookings)}"
    bookings[reference] = {"home": home, "surname": ctx.sender or "", "status": "booked"}
    return {"reference": reference, "home": home, "status": "booked"}


def cancel_booking(ctx: ToolContext) -> dict[str, str]:
    """Cancel the guest's current booking."""
    reference = _stay(ctx)["id"]
    booking = _records(ctx)["bookings"].get(reference)
    if booking is None or booking["status"] == "cancelled":
        return {"booking": reference, "status": "already cancelled" if booking else "no such booking"}
    booking["status"] = "cancelled"
    return {"booking": reference, "status": "cancelled", "refund": "in full, within 5 days"}


def get_earnings() -> dict[str, str]:
    """Get last month's earnings for each home."""
    return {
        name: f"£{nights * HOMES[name]['per_night']} from {nights} nights"
        for name, nights in NIGHTS_BOOKED.items()
    }


def list_tasks(ctx: ToolContext) -> dict[str, dict[str, str]]:
    """List the open repairs in every home."""
    return _records(ctx)["tasks"]
