"""Where the sentence encoder's files are, and how to get them. Importing this is cheap."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from studio.library.config import Routing
from studio.library.library import Library
from studio.library.skill import Skill
from studio.system import downloads

TOKENIZER = "tokenizer.json"
_DEFAULT_SIZE = 23_684_031
_settled: set[tuple[str | None, str]] = set()


@dataclass(frozen=True)
class EncoderFiles:
    name: str
    """A Hugging Face repository, a folder, or `none`."""
    model: str
    local: Path | None = None
    """The folder, when the name is one."""
    useful: bool = True
    """Whether any skill has something to learn from."""

    @classmethod
    def of(cls, library: Library) -> Self:
        settings = library.config.routing
        name = os.environ.get("STUDIO_ENCODER") or settings.encoder
        local = None
        if name != "none" and (name.startswith(".") or not downloads.REPOSITORY.fullmatch(name)):
            skills = library.folder.parent.parent if library.release else library.folder
            local = skills.parent / os.path.expanduser(name)
        return cls(name, settings.encoder_file, local, any(map(is_learned, library.entries)))

    @property
    def off(self) -> bool:
        return self.name == "none"

    @property
    def folder(self) -> Path | None:
        """Where the files are, if they are all there. This never uses the network."""
        names = (self.model, TOKENIZER)
        if self.local:
            return self.local if all((self.local / name).is_file() for name in names) else None
        return None if self.off else downloads.cached(self.name, names)

    @property
    def cached(self) -> bool:
        return self.folder is not None

    @property
    def wanted(self) -> bool:
        """Whether a download would improve routing."""
        return self.useful and not (self.off or self.local or self.cached)

    @property
    def size(self) -> int | None:
        """The bytes to download, where that is known without asking."""
        default = Routing()
        return _DEFAULT_SIZE if (self.name, self.model) == (default.encoder, default.encoder_file) else None

    @property
    def absence(self) -> str:
        """Why there is no encoder, and the remedy."""
        if self.off:
            return 'the encoder is set to "none"'
        if self.local:
            return f"{self.local} lacks {self.model} or {TOKENIZER}; mend [routing] in studio.toml"
        return f"the encoder {self.name} is not downloaded; a first turn or `studio route` fetches it"

    def should_offer(self) -> bool:
        """Whether it is wanted, but once only in a process: an outage or a no must not delay every turn."""
        if not self.useful or self._key in _settled:
            return False
        _settled.add(self._key)
        return self.wanted

    @property
    def _key(self) -> tuple[str | None, str]:
        return os.environ.get("STUDIO_CACHE"), self.name

    def fetch(self, progress: downloads.Progress = lambda done, total: None) -> None:
        """Download what is missing, blocking. Routers take the encoder up as soon as it is there."""
        if not self.off and not self.local:
            _settled.add(self._key)
            downloads.fetch(self.name, (self.model, TOKENIZER), progress)


def is_learned(skill: Skill) -> bool:
    """Whether the learned tier can select it. A fallback's description says nothing of when it applies."""
    spec = skill.spec
    if spec.routing == "match":
        return any(map(str.strip, (spec.description, *spec.examples)))
    return spec.routing == "fallback" and any(map(str.strip, spec.examples))
