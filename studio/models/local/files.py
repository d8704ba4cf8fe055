"""The files behind `local` and `local/...`: which are here, and which to download."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from studio.errors import ModelError
from studio.library.schema import model_file
from studio.system import downloads
from studio.system.storage import cache_folder, write_atomically

DEFAULT = "local/HuggingFaceTB/SmolLM3-3B"
"""What `local` is, unless the user has chosen another model."""
PUBLISHED_GGUF = {"HuggingFaceTB/SmolLM3-3B": "ggml-org/SmolLM3-3B-GGUF"}
"""For a model's own repository, the one that has it ready converted."""

CONVERTED = "converted.gguf"
_SETTINGS = ("config.json", "tokenizer.json", "tokenizer_config.json")
_WEIGHTS = re.compile(r"model(?:-\d+-of-(\d+))?\.safetensors")
_QUANTIZATIONS = ("q4_k_m", "q8_0", "q5_k_m", "q4_0")


def local_model() -> str:
    """What `local` is on this machine: the model that was chosen, for as long as it is here, or the default."""
    with suppress(OSError, ValueError, ModelError):
        name = _choice_file().read_text().strip()
        if stored(name, Path()):
            return name
    return DEFAULT


def choose(name: str) -> None:
    write_atomically(_choice_file(), name)


def _choice_file() -> Path:
    return cache_folder() / "models" / "local.txt"


def repo_of(name: str) -> str:
    repo = name.removeprefix("local/")
    if not downloads.REPOSITORY.fullmatch(repo):
        raise ModelError("write local/<owner>/<repository> for Hugging Face, or local/<path>.gguf")
    return repo


def home_of(name: str, root: Path) -> Path:
    """The file that the name gives, or its repository's folder in the cache."""
    file = model_file(name)
    return (root / os.path.expanduser(file) if file else downloads.folder_of(repo_of(name))).resolve()


def stored(name: str, root: Path) -> Path | None:
    """The model's GGUF file, or the folder to convert one from. None if it must be downloaded first."""
    home = home_of(name, root)
    if model_file(name):
        if not home.is_file():
            raise ModelError(f"there is no file {home}")
        return home
    repo = repo_of(name)
    for folder in (home, downloads.folder_of(PUBLISHED_GGUF.get(repo, repo))):
        file = min(folder.rglob("*.gguf"), default=None)
        if file:
            return file
    return home if _to_convert(path.name for path in home.glob("*")) else None


def look_up(name: str, quantizations: tuple[str, ...] = _QUANTIZATIONS) -> downloads.Download:
    """Ask the Hub what the model's download would be."""
    repo = repo_of(name)
    if repo in PUBLISHED_GGUF:
        try:
            return look_up(PUBLISHED_GGUF[repo], ("q8_0", *quantizations))  # As a conversion gives.
        except downloads.DownloadError as error:
            if error.transient:  # A passing fault is no reason to fetch twice as much.
                raise
    files = downloads.list_files(repo)
    whole = [file for file in files if file.endswith(".gguf") and "mmproj" not in file and "-of-" not in file]
    if whole:
        preferred = (item for kind in quantizations for item in whole if kind in item.lower())
        return downloads.Download(repo, [next(preferred, whole[0])])
    sources = _to_convert(files)
    if sources and re.search("smollm[23]", repo, re.IGNORECASE):
        return downloads.Download(repo, sources)
    raise ModelError(f"{repo} has no single-file GGUF model; name a repository that has one")


def _to_convert(files: Iterable[str]) -> list[str]:
    """The files that a conversion reads, if they are all among these."""
    names = sorted(files)
    weights = [found for found in map(_WEIGHTS.fullmatch, names) if found]
    if not weights or len(weights) != int(weights[0][1] or 1) or not set(_SETTINGS) <= set(names):
        return []
    return [*_SETTINGS, *(found[0] for found in weights)]
