"""The values that models and tools exchange, in no provider's format."""

import hashlib
import json
import os
from collections.abc import Iterable
from operator import not_
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from studio.errors import InputError, describe
from studio.text import json_object, one_line, well_formed

MEDIA_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf")
MAX_ATTACHMENTS = 10
MAX_ATTACHED_BYTES = 20_000_000
"""For all the attachments of one message together."""

_TOO_LARGE = (
    f"a message may have {MAX_ATTACHED_BYTES // 10**6} MB of attachments; send fewer or smaller files"
)


class Record(BaseModel):
    """An immutable value that can be stored in a session."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def changed(self, **fields: Any) -> Self:
        """A copy with these fields replaced."""
        return self.model_copy(update=fields)


class ToolCall(Record):
    """A model's request to run a tool."""

    id: str
    name: str
    arguments: str = "{}"
    """JSON text exactly as the model wrote it, so possibly malformed."""

    @classmethod
    def of(cls, name: str, arguments: dict[str, Any]) -> Self:
        """A call that no model made, and so has no id."""
        return cls(id="", name=name, arguments=json.dumps(arguments))

    @property
    def parsed_arguments(self) -> dict[str, Any]:
        """Malformed arguments count as none."""
        return json_object(self.arguments) or {}

    @property
    def identity(self) -> tuple[str, str]:
        """Equal for two calls that differ only in id, spacing, the order of keys, or 5 written as 5.0."""
        try:
            arguments = json.loads(self.arguments.strip() or "{}", parse_float=_number)
            return self.name, json.dumps(arguments, sort_keys=True)
        except (ValueError, RecursionError):
            return self.name, self.arguments


def _number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


class ToolSpec(Record):
    """A tool as it is offered to a model."""

    name: str
    description: str = ""
    parameters: dict[str, Any] = Field(default_factory=lambda: {"type": "object", "properties": {}})
    source: Literal["python", "fixed", "mcp", "openapi", "built-in"] = "fixed"
    approval: Literal["auto", "ask", "confirm"] = "auto"
    effects: bool = False
    """Whether calling it runs real code that may change something outside the session."""


class Attachment(Record):
    """An image or a PDF in a user's message. Make one with `from_path` or `from_bytes`."""

    name: str
    media_type: str
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    size: int
    data: bytes = Field(default=b"", exclude=True, repr=False)
    """Never serialised: a store keeps it by its hash. It is empty until it is loaded, or if its file has gone."""

    @classmethod
    def from_path(cls, path: str | os.PathLike[str]) -> Self:
        """Raises InputError unless the file can be attached."""
        try:
            file = Path(path).expanduser()
            if not file.is_file():
                raise InputError(f"cannot attach {path}: there is no such file")
            with file.open("rb") as stream:
                data = stream.read(MAX_ATTACHED_BYTES + 1)
        except (OSError, RuntimeError) as error:  # The second is for a ~user that does not exist.
            raise InputError(f"cannot attach {describe(error)}") from None
        return cls.from_bytes(data, file.name)

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> Self:
        """The type is told from the bytes, never from the name. Raises InputError unless they can be attached."""
        import puremagic

        name = one_line(well_formed(name), 100) or "unnamed"
        if len(data) > MAX_ATTACHED_BYTES:
            raise InputError(f"cannot attach {name}: {_TOO_LARGE}")
        try:
            media_type = puremagic.from_string(data, mime=True)
        except (puremagic.PureError, ValueError):
            media_type = ""
        if media_type not in MEDIA_TYPES:
            raise InputError(f"cannot attach {name}: it is not a PNG, JPEG, GIF, WebP or PDF file")
        sha256 = hashlib.sha256(data).hexdigest()
        return cls(name=name, media_type=media_type, sha256=sha256, size=len(data), data=data)

    @property
    def kind(self) -> Literal["image", "PDF"]:
        return "image" if self.media_type.startswith("image/") else "PDF"

    @property
    def mark(self) -> str:
        """What stands for it wherever a message is shown."""
        return f"[{self.kind}: {self.name}]"

    def __eq__(self, other: object) -> bool:
        """Whether the bytes are loaded makes no difference."""
        return isinstance(other, Attachment) and (self.sha256, self.name) == (other.sha256, other.name)

    def __hash__(self) -> int:
        return hash(self.sha256)


Attachments = Annotated[tuple[Attachment, ...], Field(exclude_if=not_)]
"""A record's attachments. If there are none, its JSON has no such field."""

Attachable = Attachment | str | os.PathLike[str]


def read_attachments(sources: Iterable[Attachable]) -> tuple[Attachment, ...]:
    """The attachments of one message, with each path read. Raises InputError past a message's limits."""
    listed = [sources] if isinstance(sources, Attachment | str | os.PathLike) else list(sources)
    if len(listed) > MAX_ATTACHMENTS:
        raise InputError(f"a message may have {MAX_ATTACHMENTS} attachments, and this one has {len(listed)}")
    attachments: list[Attachment] = []
    for source in listed:
        attachments.append(source if isinstance(source, Attachment) else Attachment.from_path(source))
        if sum(item.size for item in attachments) > MAX_ATTACHED_BYTES:
            raise InputError(f"cannot attach {attachments[-1].name}: {_TOO_LARGE}")
    return tuple(attachments)


def with_marks(text: str, attachments: Iterable[Attachment]) -> str:
    """A message as it is shown: its text, then a mark for each attachment."""
    marks = " ".join(item.mark for item in attachments)
    return "\n".join(filter(None, [text, marks]))


class Message(Record):
    """One message of a conversation."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    attachments: Attachments = ()
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    is_error: bool = False
    """Whether a tool message says that the call failed or did not run."""
    is_note: bool = Field(default=False, exclude_if=not_)
    """Whether the engine wrote it in the user's place, so that no client has seen it."""
    provider: str | None = None
    native: dict[str, Any] = Field(default_factory=dict)  # A plain {} would be deep-copied each time.
    """Thinking blocks and signatures, which only `provider` may be sent again."""


WITHHELD = Message(role="user", content="[A guard withheld this message.]")
"""Stands in the history for a message that hit a guard."""
STAFF_DECIDED = Message(role="user", content="[Staff have decided. Tell the user the outcome.]", is_note=True)
"""Opens a turn that staff started, since a model answers only a user's message."""


class Usage(Record):
    """The tokens that one answer read and wrote."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    """The part of the input that came from the provider's prompt cache."""
    cache_write_tokens: int = 0
    """The part of the input that was put there, where the provider counts it."""

    @classmethod
    def total(cls, usages: Iterable["Usage | None"]) -> Self:
        known = list(filter(None, usages))
        return cls(**{name: sum(getattr(usage, name) for usage in known) for name in cls.model_fields})
