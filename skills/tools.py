"""The handlers that studio.toml names, over sample data. A signature and docstring make a tool's schema."""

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
TASKS = {
    "T-12": {
        "home": "The Net Loft",
        "problem": "The boiler cuts out",
        "status": "engineer booked for Friday",
    },
    "T-13": {"home": "The Net Loft", "problem": "No hot water", "status": "waiting for a part"},
}
BOOKINGS = {("B-7", "alvarez"): "The Net Loft", ("B-9", "okafor"): "Lighthouse Barn"}
CANCELLED: set[str] = set()


def find_stay(ctx: ToolContext) -> dict[str, str]:
    """A real handler would look up ctx.sender's booking."""
    return {"id": "B-1", "home": "Gull Cottage"}


def find_booking(reference: str, surname: str) -> dict[str, object]:
    """Find the guest's booking from its reference and their surname."""
    reference = reference.strip().upper()
    if home := BOOKINGS.get((reference, surname.strip().casefold())):
        return {"stay": {"id": reference, "home": home}}
    return {"found": False}


def _stay(ctx: ToolContext) -> dict[str, str]:
    """The stay comes from ctx, never from the model, so a guest can act only on their own booking."""
    stay = ctx.context["stay"]
    return stay if isinstance(stay, dict) else {"id": str(stay)}


def report_issue(problem: str, ctx: ToolContext) -> dict[str, str]:
    """Log a fault in the guest's home so that someone comes to mend it."""
    task = f"T-{12 + len(TASKS)}"
    TASKS[task] = {"home": _stay(ctx).get("home", "unknown"), "problem": problem, "status": "logged"}
    return {"task_number": task, "help_arrives": "within 2 hours"}


def get_task_status(task: str) -> dict[str, str]:
    """Look up a repair by its task number."""
    found = TASKS.get(task.strip().upper())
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


def cancel_booking(ctx: ToolContext) -> dict[str, str]:
    """Cancel the guest's current booking."""
    booking = _stay(ctx)["id"]
    if booking in CANCELLED:
        return {"booking": booking, "status": "already cancelled"}
    CANCELLED.add(booking)
    return {"booking": booking, "status": "cancelled", "refund": "in full, within 5 days"}


def get_earnings() -> dict[str, str]:
    """Get last month's earnings for each home."""
    return {
        name: f"£{nights * HOMES[name]['per_night']} from {nights} nights"
        for name, nights in NIGHTS_BOOKED.items()
    }


def list_tasks() -> dict[str, dict[str, str]]:
    """List the open repairs in every home."""
    return TASKS
