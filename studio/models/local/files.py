"""The files behind `local` and `local/...`: which are here, and which to download."""

import os
from contextlib import suppress
from pathlib import Path

from studio.errors import ModelError
from studio.library.schema import model_file
from studio.system import downloads
from studio.system.storage import cache_folder, write_atomically

LOCAL = {
    "local/Qwen/Qwen3-1.7B-GGUF": "trained to call tools",
    "local/HuggingFaceTB/SmolLM2-360M-Instruct": "quick on any machine, but often wrong; one tool call a step",
    "local/HuggingFaceTB/SmolLM2-1.7B-Instruct": "trained to call tools, several a step; five times slower",
}
"""The members of `local`, each with a few words for whoever chooses. Unless one is chosen, the first is preferred."""

SAFETENSORS = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
CONVERTED = "converted-Q8_0.gguf"
_QUANTIZATIONS = ("q4_k_m", "q8_0", "q5_k_m", "q4_0")


def chosen() -> str | None:
    """The member that `local` prefers on this machine, even while its download is unfinished."""
    with suppress(OSError, ValueError):
        if (name := _choice_file().read_text().strip()) in LOCAL:
            return name
    return None


def choose(name: str | None) -> None:
    write_atomically(_choice_file(), name or "")


def _choice_file() -> Path:
    return cache_folder() / "models" / "local.txt"


def local_members(root: Path) -> dict[str, bool]:
    """The members of `local` in the order to try them, each with whether it may be downloaded.

    With one on the machine, no other is, so nobody is asked and no connection is opened.
    """
    first, has_one = chosen(), any(stored(name, root) for name in LOCAL)
    names = sorted(LOCAL, key=lambda name: name != first)
    return {name: not has_one and first in (None, name) for name in names}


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
    if not model_file(name):
        return min(home.rglob("*.gguf"), default=None) or downloads.cached(repo_of(name), SAFETENSORS)
    if not home.is_file():
        raise ModelError(f"there is no file {home}")
    return home


def look_up(name: str) -> downloads.Download:
    """Ask the Hub what the model's download would be."""
    repo = repo_of(name)
    files = downloads.list_files(repo)
    whole = [file for file in files if file.endswith(".gguf") and "mmproj" not in file and "-of-" not in file]
    if whole:
        preferred = (item for kind in _QUANTIZATIONS for item in whole if kind in item.lower())
        return downloads.Download(repo, [next(preferred, whole[0])])
    if "smollm2" in repo.lower() and set(SAFETENSORS) <= set(files):
        return downloads.Download(repo, SAFETENSORS)
    raise ModelError(f"{repo} has no single-file GGUF model; name a repository that has one")
