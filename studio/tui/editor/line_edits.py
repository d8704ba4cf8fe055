"""Edits of whole lines, each a function from the selected lines to their replacements."""

import re

INDENT = "    "
_QUOTED = re.compile(r"""(["']).*?\1""")


def indented(lines: list[str]) -> list[str]:
    return [INDENT + line if line else line for line in lines]


def outdented(lines: list[str]) -> list[str]:
    return [
        line[1:] if line.startswith("\t") else line[: len(INDENT)].lstrip(" ") + line[len(INDENT) :]
        for line in lines
    ]


def comment_toggled(lines: list[str]) -> list[str]:
    """Without their `#` if all have one, and otherwise with one at the shallowest indent. Blank lines stay."""
    written = [line for line in lines if line.strip()]
    if all(line.lstrip().startswith("#") for line in written):
        return [line.replace("# " if line.lstrip().startswith("# ") else "#", "", 1) for line in lines]
    depth = min(len(line) - len(line.lstrip()) for line in written)
    return [f"{line[:depth]}# {line[depth:]}" if line.strip() else line for line in lines]


def next_indent(line: str, path: str) -> str:
    """The indent of a line that is begun after this one: the same, or deeper where Python opens a block."""
    indent = line[: len(line) - len(line.lstrip())]
    if path.endswith(".py") and _QUOTED.sub("''", line).partition("#")[0].rstrip().endswith(":"):
        return indent + ("\t" if "\t" in indent else INDENT)
    return indent
