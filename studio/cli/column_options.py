"""Choosing the columns of a file of messages: by flags, or by asking."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import click

from studio.cli.output import on_terminal, say

if TYPE_CHECKING:
    from studio.traffic.messages import Columns

Result = TypeVar("Result")

column_option = click.option(
    "--column", metavar="NAME", help="A table's column of messages: its heading, number or letter."
)
label_column_option = click.option("--label-column", metavar="NAME", help="Its column of labels.")


def with_columns(read: Callable[["Columns"], Result], column: str | None, label_column: str | None) -> Result:
    """Call `read`. If a column is unclear and there is a person to ask, ask and call it again."""
    from studio.traffic.messages import Columns, UnclearColumnError

    columns = Columns(column, label_column)
    while True:
        try:
            return read(columns)
        except UnclearColumnError as unclear:
            if not on_terminal():
                raise
            names = list(unclear.samples)
            say((unclear.question, "bold"), err=True)
            for number, name in enumerate(names, 1):
                say(f"  {number}  {name}  ", (unclear.samples[name], "dim"), err=True)
            name = names[click.prompt("Number", 1, type=click.IntRange(1, len(names)), err=True) - 1]
            columns = unclear.answered(columns, name)
