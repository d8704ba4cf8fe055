"""A new workspace, from the example that ships with the studio."""

from pathlib import Path

from studio.authoring.trust import Trust
from studio.errors import InputError
from studio.library.folder import CONFIG, HANDLERS
from studio.system.storage import starter_folder, writing


def start_workspace(root: Path) -> list[Path]:
    """Nothing is overwritten. Returns the files that were written, from `root`."""
    starter = starter_folder()
    if any((root / "skills").glob("[!.]*")):
        raise InputError(f"{root / 'skills'} already has files; run `studio init` in a new folder")
    sources = sorted(path for name in ("skills", "themes") for path in (starter / name).rglob("*"))
    names = [path.relative_to(starter) for path in sources if path.is_file()]
    files = {
        name: (starter / name).read_bytes()
        for name in names
        if not any(part.startswith((".", "__")) for part in name.parts)
    }
    files |= {Path("sessions/.gitignore"): b"*\n!.gitignore\n", Path(".gitignore"): b".env\n"}
    written = [name for name in files if not (root / name).exists()]
    new = {root / path for name in written for path in (name, *name.parents) if not (root / path).exists()}
    with writing(root, undo=sorted(new, reverse=True)):  # Half a workspace would refuse a second try.
        for name in written:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(files[name])
    for name in filter(lambda name: name.as_posix() in (CONFIG, HANDLERS), written):
        Trust(root).note_edit(name.as_posix(), "", (root / name).read_text(encoding="utf-8"))
    return written
