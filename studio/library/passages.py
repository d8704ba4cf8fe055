"""The documents of a context key, split into passages that can be ranked one by one."""

import re
from collections.abc import Iterator
from functools import lru_cache

from studio.library.front_matter import read_front_matter

SUFFIXES = (".md", ".markdown", ".txt")
MAX_PASSAGES = 20_000
_PASSAGE_CHARS = 600
"""About as much as the encoder reads."""
_HEADING = re.compile(r"(#{1,6})[ \t]+(.*?)[ \t#]*$")
_SENTENCE = re.compile(r".*?(?:[.!?]\s+|[。！？]|\n|\Z)", re.DOTALL)


@lru_cache(maxsize=4096)
def split_passages(text: str) -> tuple[str, ...]:
    """Each passage lies within one section, and starts with that section's headings."""
    passages = []
    for headings, lines in _sections(text[read_front_matter(text).body :]):
        body, title = "", f"{' > '.join(headings)[-200:]}\n" if headings else ""
        for piece in _pieces("\n".join(lines)):
            if body.strip() and len(body) + len(piece.rstrip()) > _PASSAGE_CHARS:
                passages.append(title + body.strip())
                body = ""
            body += piece
        passages += [title + body.strip()] if body.strip() else []
    return tuple(passages)


def _sections(text: str) -> Iterator[tuple[list[str], list[str]]]:
    headings: dict[int, str] = {}
    lines: list[str] = []
    in_code = False
    for line in text.split("\n"):
        in_code ^= line.lstrip().startswith(("```", "~~~"))
        if not in_code and (found := _HEADING.match(line[:300])):
            yield list(headings.values()), lines
            level, lines = len(found[1]), []
            headings = {outer: title for outer, title in headings.items() if outer < level}
            headings[level] = found[2]
        else:
            lines.append(line)
    yield list(headings.values()), lines


def _pieces(text: str) -> Iterator[str]:
    """Paragraphs. One that is too long comes as sentences, and a sentence that is too long as slices."""
    for paragraph in re.split(r"\n[ \t]*\n", text):
        for part in [paragraph] if len(paragraph) <= _PASSAGE_CHARS else _SENTENCE.findall(paragraph):
            yield from (part[at : at + _PASSAGE_CHARS] for at in range(0, len(part), _PASSAGE_CHARS))
        yield "\n\n"
