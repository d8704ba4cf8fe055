"""An OpenAPI file, as a copy under skills/ and an `[openapi.NAME]` table."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from studio.authoring.editing.changes import Change, write_all
from studio.authoring.formats.portable_skill import safe_name
from studio.authoring.formats.report import ImportedServer, ImportReport
from studio.errors import InputError
from studio.library.folder import CONFIG, SPEC_SUFFIXES, folder_of, real_path
from studio.library.library import Library
from studio.library.loader import Loader
from studio.library.openapi.parsing import MAX_SPEC_BYTES
from studio.library.openapi.spec import Spec
from studio.library.server_tables import OpenApi
from studio.library.toml.edit import add_table, add_to_list, set_value
from studio.system.storage import write_atomically
from studio.text import count

_VERSION_KEY = re.compile(
    rb"""(?:^(?:\xef\xbb\xbf)?|[{,]\s*)["']?(?:openapi|swagger)["']?\s*:\s*["']?\d""", re.MULTILINE
)
_GENERIC_NAMES = {"openapi", "swagger", "api", "api-docs", "spec", "schema", "index"}
_LISTED = 20


@dataclass(frozen=True)
class ApiChoices:
    """What the operator says of the API, since its file is not trusted to."""

    url: str | None = None
    operations: tuple[str, ...] = ()


class _FilesBeside(Mapping[str, Path]):
    """The files that a description may refer to: those in or below its own folder that are not hidden."""

    def __init__(self, source: Path) -> None:
        self._source = source

    def __getitem__(self, path: str) -> Path:
        folder = real_path(self._source.parent)
        file = folder / path
        is_plain = "\0" not in path and "/." not in f"/{path}" and real_path(file) == file
        if path == self._source.name or (
            is_plain and path.lower().endswith(SPEC_SUFFIXES) and file.is_file()
        ):
            return file
        raise KeyError(path)

    def __iter__(self) -> Iterator[str]:
        return iter([self._source.name])

    def __len__(self) -> int:
        return 1


def is_openapi(source: Path) -> bool:
    if source.suffix.lower() not in SPEC_SUFFIXES or not source.is_file():
        return False
    with source.open("rb") as stream:
        return bool(_VERSION_KEY.search(stream.read(MAX_SPEC_BYTES)))


def import_api(loader: Loader, source: Path, choices: ApiChoices, *, update: bool = False) -> ImportReport:
    """Add the API, or add operations to one that was imported before. Only `update` replaces its files."""
    library = loader.load()
    library.require_config()
    if CONFIG in loader.unsaved:
        raise InputError("studio.toml has unsaved text; save it, then import again")
    spec = Spec(source.name, _FilesBeside(source))
    name = _name_of(spec)
    earlier = library.config.openapi.get(name)
    _check(choices, spec, library, earlier)
    for operation in spec.endpoints:  # This finds the files that it refers to.
        with suppress(InputError):
            spec.operation(operation)
    path = earlier.spec_path if earlier else _place_for(name, spec, library)
    copies = {
        path if part == spec.path else folder_of(path) + part: spec.files.readable[part]
        for part in spec.files.paths
    }
    changed = {copy: file for copy, file in copies.items() if not _is_same(library.file(copy), file)}
    for copy in changed:
        if library.file(copy).exists() and not (update and earlier):
            remedy = "import with --update to replace it" if earlier else "move it, then import again"
            raise InputError(f"{copy} is here already, and differs; {remedy}")
    text = _with_api(library.text(CONFIG), name, path, choices)
    for copy, file in changed.items():
        write_atomically(library.file(copy), file.read_bytes())
    write_all(loader.folder, {CONFIG: text}, Change())
    notes = _notes(loader.load().config.openapi[name], spec, list(copies))
    return ImportReport(servers=[ImportedServer(name, tuple(notes), "openapi")])


def _name_of(spec: Spec) -> str:
    stem = Path(spec.path).name.partition(".")[0]
    title = spec.files.root(spec.path).child("info").get("title", str)
    return safe_name(title.lower()[:40] if title and stem.lower() in _GENERIC_NAMES else stem)


def _check(choices: ApiChoices, spec: Spec, library: Library, earlier: OpenApi | None) -> None:
    if not spec.endpoints:
        raise InputError(f"{spec.path} lists no operation under `paths`")
    try:
        OpenApi(spec=spec.path, url=choices.url or "")
    except ValidationError:
        raise InputError("the address should be like https://api.example.com/v1, with no password") from None
    if choices.operations and not (choices.url or (earlier and earlier.url)):
        raise InputError("give the API's address with --url; the file's own servers are never used")
    for operation in choices.operations:
        spec.operation(operation)
        if operation in library.config.tool_names() and not (earlier and operation in earlier.tools):
            raise InputError(f"there is already a tool named {operation}")


def _place_for(name: str, spec: Spec, library: Library) -> str:
    """A file that is among the workspace's data files stays where it is."""
    source = real_path(spec.files.readable[spec.path])
    with suppress(ValueError):
        path = f"skills/{source.relative_to(real_path(library.folder)).as_posix()}"
        if path in library.layout.data:
            return path
    is_alone = len(spec.files.paths) == 1
    return f"skills/apis/{name}{Path(spec.path).suffix}" if is_alone else f"skills/apis/{name}/{spec.path}"


def _is_same(one: Path, other: Path) -> bool:
    return one.is_file() and one.read_bytes() == other.read_bytes()


def _with_api(text: str, name: str, path: str, choices: ApiChoices) -> str:
    text = add_table(text, ("openapi", name), {"spec": path.removeprefix("skills/"), "url": "", "tools": []})
    if choices.url:
        text = set_value(text, ("openapi", name, "url"), choices.url)
    for operation in choices.operations:
        text = add_to_list(text, ("openapi", name, "tools"), operation)
    return text


def _notes(api: OpenApi, spec: Spec, files: list[str]) -> Iterator[str]:
    if files[1:]:
        yield f"the files that it refers to came with it: {_some(files[1:])}"
    if not api.url:
        yield "set its url; the file's own servers are never used"
    if not api.variables and spec.files.root(spec.path).child("components").get("securitySchemes"):
        yield "it may want a key; name the variable in token_env or headers_env"
    if not api.tools:
        operations = f"{count(len(spec.endpoints), 'operation')} with --operation or on the Tools screen"
        yield f"choose from its {operations}: {_some(list(spec.endpoints))}"


def _some(names: list[str]) -> str:
    return ", ".join(names[:_LISTED]) + (", …" if names[_LISTED:] else "")
