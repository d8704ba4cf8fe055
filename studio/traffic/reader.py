"""The one reader of message files, for `inbox`, `eval` and `import`. A file's content says what it is."""

import re
from pathlib import Path

from studio.errors import NOT_UTF8, InputError, line_of
from studio.text import one_line, plain_line_ends
from studio.traffic.delimited import read_delimited, separator_of
from studio.traffic.json_records import is_json, read_json_records
from studio.traffic.messages import MAX_BYTES, Columns, UserMessage, Warn, require_within_limit
from studio.traffic.spreadsheets import SIGNATURES, read_workbook
from studio.traffic.tables import MessageTable, SheetRow
from studio.traffic.transcripts import read_transcript

TABLES = (".csv", ".tsv", ".tab")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
JSON = (".json", ".jsonl", ".ndjson")
RASA = (".yml", ".yaml")
_MARKUP = re.compile(r"\s*<(?:\?xml|!doctype|html|head|meta|table)\b", re.IGNORECASE)
_SPREADSHEET_ENCODINGS = ["utf_16", "utf_32", "cp1252"]
"""Among all encodings, a short file's would be a guess, and a wrong guess silently changes its letters."""


def read_messages(
    file: Path, columns: Columns | None = None, source: str = "", warn: Warn = lambda text: None
) -> list[UserMessage]:
    """What users wrote, in the file's order. `source` is the file's name in errors."""
    source, columns = source or str(file), columns or Columns()
    if not file.exists() or file.is_dir():
        raise InputError(f"{source} is not a file; give a CSV, XLSX, JSON Lines or text file of messages")
    with file.open("rb") as stream:
        if file.stat().st_size > MAX_BYTES or len(data := stream.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise InputError(f"{source} is larger than {MAX_BYTES // 10**6} MB; read a part of it at a time")
    if data.startswith(SIGNATURES):
        tables = read_workbook(data, source, columns.message)
        messages = [message for table in tables for message in table.messages(columns)]
    else:
        messages = _from_text(_decoded(data, source, warn), file.suffix.lower(), source, columns)
    require_within_limit(source, len(messages))
    if columns.needs_labels and messages and all(message.labels is None for message in messages):
        raise InputError(f"{source} has no labels; add a `label` column, or label it with `studio inbox`")
    return messages


def _decoded(data: bytes, source: str, warn: Warn) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        from charset_normalizer import from_bytes

        if (match := from_bytes(data, cp_isolation=_SPREADSHEET_ENCODINGS).best()) is None:
            raise InputError(f"{source}:{line_of(error)}: {NOT_UTF8}, or as .xlsx") from None
        text = str(match)
        if match.encoding == "cp1252":  # Nothing in the bytes tells it from another region's code page.
            letters = one_line(" ".join(sorted(char for char in set(text) if not char.isascii())), 80)
            remedy = "if those are not its characters, save it as UTF-8"
            warn(f"{source} is read as Windows-1252, which gives {letters}; {remedy}")
    return plain_line_ends(text.replace("\0", ""))  # Fixed-width exports pad with NUL.


def _from_text(text: str, suffix: str, source: str, columns: Columns) -> list[UserMessage]:
    if _MARKUP.match(text):  # Some helpdesks call such a file .xls.
        raise InputError(f"{source} is HTML or XML; open it in a spreadsheet, and save it as .xlsx or CSV")
    if suffix in JSON or is_json(text):
        return read_json_records(text, source, columns)
    if suffix in RASA or re.search(r"^nlu: *$", text[:10_000], re.MULTILINE):
        from studio.traffic.rasa import read_rasa

        return read_rasa(text, source)
    separator = separator_of(text, columns.message, is_csv=suffix in TABLES)
    if separator or suffix in TABLES:
        return read_delimited(text, source, separator, columns.message).messages(columns)
    lines = text.split("\n")
    if (said := read_transcript(lines)) is not None:
        return said
    rows = [SheetRow(number, [line]) for number, line in enumerate(map(str.strip, lines), 1) if line]
    require_within_limit(source, len(rows) - 1)
    return MessageTable.of(source, rows, columns.message).messages(columns)
