"""Keys, from the environment or the workspace's .env, and keeping them out of everything else."""

import json
import os
import re
from pathlib import Path

from studio.errors import NOT_UTF8, InputError, line_of
from studio.library.config import Config

HIDDEN = "[key hidden]"
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|NSEC)$|BEARER", re.IGNORECASE)
# POSTGRES_PASSWORD=password must not censor the word.
_ORDINARY = re.compile(r"[A-Za-z][a-z]{,11}|[0-9]{,12}")
_SHORTEST_SECRET = 8  # Shorter values, such as "none" or "ollama", are placeholders and ordinary words.


class Secrets:
    """The environment wins over .env. Neither is changed, so two workspaces never share a key."""

    def __init__(self, root: Path, config: Config) -> None:
        from_file = _read_env_file(root / ".env")
        self._values = {name: value for name, value in (*from_file.items(), *os.environ.items()) if value}
        declared = set(config.key_variables())
        secrets = {
            value.strip()
            for name, value in (*from_file.items(), *self._values.items())
            if value and (name in declared or (_SECRET_NAME.search(name) and not _ORDINARY.fullmatch(value)))
        }
        secrets = {secret for secret in secrets if len(secret) >= _SHORTEST_SECRET}
        for _ in range(2):  # As it stands in JSON, and in JSON within an event.
            secrets |= {_escaped(secret) for secret in secrets}
        self.secrets = sorted(secrets, key=len, reverse=True)
        self.in_json = [_escaped(secret) for secret in self.secrets]
        """Each of those as a line of JSON holds it."""

    def get(self, name: str) -> str | None:
        return self._values.get(name, "").strip() or None

    def line_in(self, content: bytes) -> int | None:
        """A line of the file's content that holds a key, if any does."""
        found = (content.find(secret.encode(errors="replace")) for secret in self.secrets)
        return next((content.count(b"\n", 0, at) + 1 for at in found if at >= 0), None)

    def redact(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, HIDDEN)
        return text

    def redact_so_far(self, text: str) -> tuple[str, str]:
        """Of text that is still arriving: what may be shown, and the end that may yet turn out to be a key."""
        text = self.redact(text)
        starts = (
            at
            for secret in self.secrets
            for at in range(max(len(text) - len(secret), 0), len(text))
            if text[at] == secret[0] and secret.startswith(text[at:])
        )
        cut = min(starts, default=len(text))
        return text[:cut], text[cut:]


def _escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _read_env_file(path: Path) -> dict[str, str | None]:
    if not path.is_file():
        return {}
    from dotenv import dotenv_values

    try:
        return dotenv_values(path, encoding="utf-8-sig", interpolate=False)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}:{line_of(error)}: {NOT_UTF8}") from None
