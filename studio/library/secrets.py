"""Variables from the shell and the workspace's .env, and hiding the secret ones in any text."""

import json
import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from studio.errors import NOT_UTF8, InputError, line_of
from studio.library.config import Config

HIDDEN = "[key hidden]"

_SHORTEST_SECRET = 8  # Shorter values, such as "none" or "ollama", are placeholders.
_ANY_PHRASE = 12
# The surer a name is to hold a secret, the fewer words its value may have and still be taken for plain text.
_PLAIN_WORDS_BY_NAME = (
    (re.compile(r"(PASS(WORD|WD|PHRASE)|_PASS|_PWD|SECRET|SECRET_KEY|NSEC)$", re.IGNORECASE), 1),
    (re.compile(r"((API|ACCESS|PRIVATE|AUTH|MASTER)_?KEY|TOKEN)$|BEARER", re.IGNORECASE), 2),
    (re.compile(r"KEY$", re.IGNORECASE), _ANY_PHRASE),
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")
_GENERATED = re.compile(r"\d[a-z]|\d{5}|[b-df-hj-np-tv-xz]{6}|[+=!%^&*]|\d[A-Z]+\d")
_KEY_PREFIX = re.compile(r"(sk|xai|xox[a-z]|glpat|nvapi|pplx)-|([sr]k_(live|test)|gsk|hf|gh[pousr])_")
_NO_VOWEL = re.compile(r"[b-df-hj-np-tv-xz]{4,}", re.IGNORECASE)

_PASSWORD_CHAR = rf'(?:{re.escape(HIDDEN)}|[^\s"\\:]|:(?!//))'
_PLACEHOLDER = r"(?:(?i:pass|password)|<[\w-]+>|\$?\{+[\w.]+\}+|\$[A-Z_]+|\*+)"
_URL_PASSWORD = re.compile(
    rf'(://[^\s/:"\\\[]{{0,128}}:)(?!{_PLACEHOLDER}@|(?:\d{{1,5}}|(?i:port)|{_PLACEHOLDER})[/?#,)])'
    rf'({_PASSWORD_CHAR}{{1,256}}?)(?=@(?![^\s/@"\\,;?]{{0,256}}@))'
)
_PARAMETER_PASSWORD = re.compile(
    rf"""([?&;](?i:password|pwd)=)(?!{_PLACEHOLDER}(?![\w-]))((?:{re.escape(HIDDEN)}|[^\s"'\\&;])+)"""
)
_LIBPQ_PASSWORD = re.compile(
    rf"""(\b(?:host|hostaddr|port|user|dbname)=[^\s,"\\]{{1,256}} password=)(?!{_PLACEHOLDER}(?![\w-]))"""
    rf"""('[^'"\\]{{1,256}}'|(?:{re.escape(HIDDEN)}|[^\s"'\\])+)"""
)
_PASSWORDS = (_URL_PASSWORD, _PARAMETER_PASSWORD, _LIBPQ_PASSWORD)
_PRINTED_FIELD = re.compile(
    r"""(?<![\w-])(?P<name>[\w-]{1,64})(?:["']: ?|=)b?(?P<quote>["'])"""
    r"(?P<value>(?:\\.|(?!(?P=quote))[^\\\n]){1,8192}+)(?P=quote)"
)
_KEY_FILE = re.compile(r"(~|\.{0,2})/([\w.-]+/)*(id_\w+|[\w.-]+\.(pem|key|json|p8|p12|pub))")
_LONGEST_URL = 400
_UNFINISHED_URL = re.compile(rf"(?::/?|://{_PASSWORD_CHAR}*+)\Z")


class Secrets:
    """The shell wins over .env. Neither is changed, so two workspaces never share a key."""

    def __init__(self, root: Path, config: Config) -> None:
        self._from_file = {name: value for name, value in _read_env_file(root / ".env").items() if value}
        self._from_shell = {name: value for name, value in os.environ.items() if value}
        self._credentials, self._passed = set(config.key_variables()), set(config.passed_variables())
        self._variable_of = {
            spelling: name
            for name, value in (*self._from_file.items(), *self._from_shell.items())
            for secret in _secrets_in(value.strip(), self._plain_words(name, value))
            for spelling in _spellings(secret)
        }
        self._longest_first = sorted(self._variable_of, key=len, reverse=True)

    def get(self, name: str) -> str | None:
        return (self._from_shell.get(name) or self._from_file.get(name, "")).strip() or None

    def source(self, name: str) -> Literal["shell", ".env"] | None:
        """Where `get` finds the variable, or None if it is not set."""
        return None if not self.get(name) else "shell" if name in self._from_shell else ".env"

    def from_env_file(self) -> dict[str, str]:
        """The variables that .env sets and the shell does not."""
        return {name: value.strip() for name, value in self._from_file.items() if self.source(name) == ".env"}

    def find(self, content: bytes) -> tuple[int, str] | None:
        """A line of a file that holds a secret, and the name of the variable that has that value."""
        for secret in self._longest_first:
            if (at := content.find(secret.encode(errors="replace"))) >= 0:
                return content.count(b"\n", 0, at) + 1, self._variable_of[secret]
        return None

    def redact(self, text: str) -> str:
        """Hide each secret, and the password in any URL or connection string. A line of JSON stays JSON."""
        for secret in self._longest_first:
            text = text.replace(secret, HIDDEN)
        if "@" in text and "://" in text:
            text = _URL_PASSWORD.sub(rf"\1{HIDDEN}", text)
        if " password=" in text:
            text = _LIBPQ_PASSWORD.sub(rf"\1{HIDDEN}", text)
        return _PARAMETER_PASSWORD.sub(rf"\1{HIDDEN}", text) if "=" in text else text

    def redact_diagnostic(self, text: str) -> str:
        """For logs and errors: also hide the values that a printed dict or object names as secret.

        Messages and results are spared this, since a guest may well be told {"password": ...} of the Wi-Fi."""
        return _PRINTED_FIELD.sub(_without_secret_value, self.redact(text))

    def redact_so_far(self, text: str) -> tuple[str, str]:
        """Split streamed text into what may be shown and an end that may yet turn out to be secret."""
        text = self.redact(text)
        url = _UNFINISHED_URL.search(text, len(text) - _LONGEST_URL) if ":" in text else None
        cut = url.start() if url else len(text)
        for secret in self._longest_first:
            at = text.find(secret[0], max(len(text) - len(secret), 0), cut)
            while at >= 0 and not secret.startswith(text[at:]):
                at = text.find(secret[0], at + 1, cut)
            cut = at if at >= 0 else cut
        return text[:cut], text[cut:]

    def _plain_words(self, name: str, value: str) -> int | None:
        """The most words that this variable's value can have without being a secret. None if it never is one."""
        if name in self._credentials:
            return 1
        words = _plain_words_by_name(name) or (_ANY_PHRASE if name in self._passed else None)
        is_passphrase = len(value) >= 12 and value.count("-") >= 2
        return 1 if words and is_passphrase and (name in self._from_file or name in self._passed) else words


@lru_cache(4096)
def _plain_words_by_name(name: str) -> int | None:
    return next((words for pattern, words in _PLAIN_WORDS_BY_NAME if pattern.search(name)), None)


def _without_secret_value(field: re.Match[str]) -> str:
    name, value = field["name"].replace("-", "_"), field["value"]
    words = 2 if name.lower() == "authorization" else _plain_words_by_name(f"_{name}")
    if words == 1 or (words == 2 and _is_secret(value, words)):
        return f"{field.string[field.start() : field.start('value')]}{HIDDEN}{field['quote']}"
    # The value may itself be a printed dict, as when one exception quotes another.
    return field[0].replace(value, _PRINTED_FIELD.sub(_without_secret_value, value))


def _secrets_in(value: str, plain_words: int | None) -> Iterator[str]:
    if plain_words and _is_secret(value, plain_words):
        yield value
    for pattern in _PASSWORDS if "@" in value or "=" in value else ():
        for _, password in pattern.findall(value):
            yield from (form for form in (password, unquote(password)) if _is_secret(form, 1))


def _is_secret(value: str, plain_words: int) -> bool:
    """Words such as `created_at` or `orderNumber` occur in ordinary text, which must never be altered."""
    if len(value) < _SHORTEST_SECRET or (value.isdigit() and len(value) <= 12) or _KEY_FILE.fullmatch(value):
        return False
    words = _WORD.findall(value)
    return (
        not 0 < len(words) <= plain_words
        or max(map(len, words)) > 15
        or (len(value) >= 12 and sum(map(len, words)) < 3 * len(words))
        or bool(_GENERATED.search(value) or _KEY_PREFIX.match(value))
        or (len(value) >= 20 and any(map(_NO_VOWEL.fullmatch, words)))
    )


def _spellings(secret: str) -> set[str]:
    """As it is, in JSON, in JSON inside a message, and in that message inside an event."""
    spellings = {secret}
    for _ in range(3):
        spellings.add(secret := json.dumps(secret, ensure_ascii=False)[1:-1])
    return spellings


def _read_env_file(path: Path) -> dict[str, str | None]:
    if not path.is_file():
        return {}
    from dotenv import dotenv_values

    try:
        return dotenv_values(path, encoding="utf-8-sig", interpolate=False)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}:{line_of(error)}: {NOT_UTF8}") from None
