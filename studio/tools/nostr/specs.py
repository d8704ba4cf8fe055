"""The Nostr tools: their schemas and what they need. Neither takes the extra, so a fixture works without it."""

from importlib.util import find_spec
from typing import Any

from studio.library.secrets import Secrets
from studio.library.server_tables import Nostr
from studio.messages import ToolSpec

QUERY, DM_SEND = "nostr_query", "nostr_dm_send"
NOSTR_TOOLS = (QUERY, DM_SEND)
DEFAULT_EVENTS, _MOST_EVENTS = 20, 200
_LONGEST_MESSAGE = 20_000  # Two layers of encryption nearly double it, and relays stop at about 64 KB.


def _list_of(item: dict[str, Any], description: str) -> dict[str, Any]:
    return {"type": "array", "items": item, "description": description}


def nostr_spec(name: str, settings: Nostr) -> ToolSpec:
    """Both schemas are closed, because the SDK drops a filter's unknown keys and would match everything."""
    text, moment = {"type": "string"}, {"type": "integer", "minimum": 0, "description": "Unix time."}
    contacts = ", ".join(settings.contacts)
    properties: dict[str, Any]
    if name == QUERY:
        description, required = "Find Nostr events, newest first. Every condition given must hold.", []
        properties = {
            "kinds": _list_of({"type": "integer", "minimum": 0, "maximum": 65535}, "1 is a note."),
            "authors": _list_of(text, f"npub or hex keys{contacts and f', or: {contacts}'}."),
            "ids": _list_of(text, "Event ids."),
            "tags": {
                "type": "object",
                "propertyNames": {"pattern": "^[A-Za-z]$"},
                "additionalProperties": {"type": "array", "items": text},
                "description": 'Values by one-letter tag, such as {"t": ["news"]}.',
            },
            "since": moment,
            "until": moment,
            "limit": {"type": "integer", "minimum": 1, "maximum": _MOST_EVENTS, "default": DEFAULT_EVENTS},
        }
    else:
        description, required = "Send a private Nostr message.", ["to", "message"]
        properties = {
            "to": {**text, "description": f"One of: {contacts}." if contacts else "An npub or hex key."},
            "message": {**text, "minLength": 1, "maxLength": _LONGEST_MESSAGE},
        }
    schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    return ToolSpec(
        name=name,
        description=description,
        parameters=schema,
        source="built-in",
        approval="ask" if name == DM_SEND else "auto",
        effects=name == DM_SEND,
    )


def nostr_problem(name: str, settings: Nostr, secrets: Secrets) -> str | None:
    """Everything that the tool lacks."""
    missing = [
        not find_spec("nostr_sdk") and "the nostr extra: pip install 'skill-studio[nostr]'",
        not settings.relays and 'a relay: add relays = ["wss://…"] under [nostr] in studio.toml',
        name == DM_SEND
        and not secrets.get(settings.key_env)
        and f"a secret key: set {settings.key_env} in the environment or in .env",
    ]
    return f"{name} needs {'; and '.join(filter(None, missing))}" if any(missing) else None  # type: ignore[arg-type]
