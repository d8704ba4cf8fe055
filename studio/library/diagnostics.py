"""A problem in a file, at its line and column."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning"]


@dataclass(frozen=True, order=True, slots=True)
class Diagnostic:
    """An error or a warning. Programs read its `code`, and people its `message`."""

    path: str
    """From the workspace's root, with forward slashes."""
    line: int
    column: int
    severity: Severity
    code: str
    message: str
    length: int = 1
    """Characters to underline."""
    subject: str = ""
    """The name that the problem is about, if there is one."""
    suggestion: str = ""
    """What `subject` was probably meant to be."""

    @property
    def brief(self) -> str:
        return f"{self.path}:{self.line}: {self.message}"

    def __str__(self) -> str:
        return f"{self.path}:{self.line}:{self.column}: {self.severity}: {self.message}"
