"""A small workspace, and traffic with one topic that it lacks."""

SKILLS = {
    "repairs.toml": """
        description = "Broken things"
        examples = ["the tap is leaking", "the boiler is broken", "our shower is blocked"]
    """,
    "billing.toml": """
        description = "Invoices"
        examples = ["send me the invoice", "my invoice is wrong", "refund my payment"]
    """,
}
PARKING = [
    f"{opening} car parking {ending}"
    for opening in ("any", "need", "book", "cheap")
    for ending in ("space nearby", "space tonight", "garage space", "space overnight")
]
SERVED = ["the tap is leaking again", "The tap is leaking again!", "my invoice is wrong again"]


def write_export(root, messages=(*SERVED, *PARKING, "zebra")):
    (root / "export.csv").write_text("\n".join(["Message", *messages]), encoding="utf-8")
    return root / "export.csv"
