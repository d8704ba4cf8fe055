"""`studio route`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from studio.cli.output import Piece, command, note, print_facts, print_json, print_table, say, warn
from studio.cli.progress import fetch_encoder
from studio.cli.turn_options import open_turn, turn_options
from studio.text import estimate_tokens, format_route, join_present

if TYPE_CHECKING:
    from studio import Preview

_MARKS = {
    "primary": ("✓", "green"),
    "joined": ("+", "green"),
    "lost": ("✗", "yellow"),
    "invalid": ("!", "red"),
}


@command()
@click.argument("message")
@turn_options
def route(folder: Path, /, message: str, as_json: bool, **chosen: Any) -> None:
    """Show which skills a message reaches, and why."""
    import asyncio

    workspace, options, session = open_turn(folder, **chosen)
    if workspace.discovers(options):
        note("Discover mode: the model is asked which skills to load; no other tool runs")
    else:
        fetch_encoder(workspace, workspace.library())
    preview = asyncio.run(workspace.route(message, options, session))
    for text in preview.route.notes:
        warn(text)
    if as_json:
        plan = preview.plan.model_dump(
            mode="json", include={"tools", "denied_tools", "llm", "models", "fragments"}
        )
        context = [value.model_dump(mode="json") for value in preview.context]
        found = json.dumps(
            preview.route.model_dump(mode="json") | plan | {"context": context}, ensure_ascii=False
        )
        print_json(json.loads(workspace.secrets(workspace.library()).redact(found)))
    else:
        _show(preview)


def _show(preview: "Preview") -> None:
    route, plan = preview.route, preview.plan
    complexity = "complex" if route.complexity == "complex" else None
    about = join_present(", ", f"by {route.tier}" if route.skills else None, route.category, complexity)
    say("→ ", (format_route(route.skills), "bold"), (f"  {about}\n", "dim"))
    parts = [
        f"{part.id}{f' ×{len(part.asked_by)}' if len(part.asked_by) > 1 else ''}" for part in plan.fragments
    ]
    facts = {
        "model": f"{plan.llm} ({plan.llm_source})",
        "tools": ", ".join(plan.tools) or "none",
        "denied": ", ".join(plan.denied_tools),
        "prompt": f"{', '.join(parts) or 'empty'} (about {estimate_tokens(plan.prompt):,} tokens)",
        "context": ", ".join(
            f"{entry.key} ({entry.source if entry.present else 'no value'})" for entry in preview.context
        ),
    }
    print_facts(facts)
    say()
    rows: list[list[Piece]] = [
        [_MARKS.get(item.verdict, ("·", "dim")), item.skill, (item.verdict, "dim"), item.reason]
        for item in route.candidates
    ]
    print_table(rows, indent="  ")
