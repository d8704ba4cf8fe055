"""Writing to the terminal. Every piece of text passes through here, so none can carry an escape."""

import json
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from studio.text import printable

Piece = str | tuple[str, str]
"""Text, or text and its style: a colour, `bold` or `dim`."""

TICK, CROSS, CAUTION = ("✓ ", "green"), ("✗ ", "red"), ("! ", "yellow")
_DIFF_COLOURS = {"-": "red", "+": "green"}
FILE = click.Path(dir_okay=False, path_type=Path)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON only.")


def command(name: str | None = None) -> Callable[[Callable[..., None]], click.Command]:
    """Declare a command that has `--json`, and whose first argument is the workspace's folder."""
    return lambda function: json_option(click.command(name)(click.pass_obj(function)))


def on_terminal() -> bool:
    """Whether there is a person to ask."""
    return sys.stdin.isatty() and sys.stderr.isatty()


def _styled(piece: Piece) -> str:
    text, style = (piece, "") if isinstance(piece, str) else piece
    if not style:
        return printable(text)
    colour = None if style in ("bold", "dim") else style
    return click.style(printable(text), fg=colour, bold=style == "bold" or None, dim=style == "dim" or None)


def say(*pieces: Piece, err: bool = False, end: bool = True) -> None:
    click.echo("".join(map(_styled, pieces)), err=err, nl=end)


def warn(text: str) -> None:
    say(CAUTION, text, err=True)


def note(text: str) -> None:
    """Progress or advice, which is no part of the command's result."""
    say((text, "dim"), err=True)


def diff_line(line: str) -> Piece:
    return line, _DIFF_COLOURS.get(line[:1], "dim")


def print_facts(facts: Mapping[str, str]) -> None:
    """Print a label and a value on each line, leaving out empty values."""
    print_table([[(label, "dim"), value] for label, value in facts.items() if value], indent="  ")


def print_heading(title: str, rows: int, limit: int | None) -> None:
    """Print the title of a list that has rows, and say if only the first `limit` follow."""
    if rows:
        cut = f"  {limit} of {rows:,}; --all lists the rest" if limit and rows > limit else ""
        say((title, "bold"), (cut, "dim"))


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2, default=str))


def print_table(rows: Iterable[Sequence[Piece]], *, indent: str = "", headings: Sequence[str] = ()) -> None:
    """Rows in aligned columns. The last column is not padded."""
    from rich.cells import cell_len

    table = [[(cell, "") if isinstance(cell, str) else cell for cell in row] for row in rows]
    table[:0] = [[(heading, "dim") for heading in headings]] if headings else []
    widths = [max(cell_len(printable(text)) for text, _ in column) for column in zip(*table, strict=True)]
    for row in table:
        padded = [
            (text + " " * (width + 2 - cell_len(printable(text))), style)
            for (text, style), width in zip(row[:-1], widths, strict=False)
        ]
        say(indent, *padded, row[-1])
