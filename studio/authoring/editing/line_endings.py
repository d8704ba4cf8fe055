"""The editor works on plain line ends. A file gets its own back, and its byte-order mark, when it is written."""

import re
from collections import Counter, defaultdict, deque

_BOM = "\ufeff"
_LINE_END = re.compile(r"(\r\n|\r|\n)")


def encode_like(text: str, original: bytes) -> bytes:
    """The text as the original was saved. Where that mixed line ends, each unchanged line keeps its own."""
    old = original.decode(errors="replace")
    parts = _LINE_END.split(old.removeprefix(_BOM))
    ends: dict[str, deque[str]] = defaultdict(deque)
    for line, end in zip(parts[::2], parts[1::2], strict=False):
        ends[line].append(end)
    usual = Counter(parts[1::2]).most_common(1)[0][0] if ends else "\n"
    *lines, last = text.split("\n")
    written = [_BOM if old.startswith(_BOM) else ""]
    for line in lines:
        end = ends[line].popleft() if ends.get(line) else usual
        # After a bare \r, an empty line that ends in \n would merge with it into one line end.
        written.append(line + ("\r" if not line and end == "\n" and written[-1].endswith("\r") else end))
    return "".join([*written, last]).encode(errors="replace")
