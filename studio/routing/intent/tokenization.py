"""Text becomes the token ids that an encoder reads."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from studio.text import well_formed

MAX_TOKENS = 128
_MAX_CHARS = 64 * MAX_TOKENS
_WORD = re.compile(r"[^\s.,!;'’\"?]+|\?")


class Tokens(NamedTuple):
    """A text's token ids, and for each whether it is a known word rather than a marker or unknown."""

    ids: list[int]
    is_word: list[bool]


Tokenize = Callable[[str], Tokens]


def load_tokenizer(file: Path, *, is_minilm: bool = False) -> Tokenize:
    """From a tokenizer.json or a SentencePiece model. `is_minilm` is for the default encoder's rewritten graph."""
    tokenize = (_minilm if is_minilm else _sentencepiece if file.suffix == ".model" else _hugging_face)(file)
    return lambda text: tokenize(well_formed(text[:_MAX_CHARS]))


def _hugging_face(file: Path) -> Tokenize:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(file))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    unknown = tokenizer.token_to_id("[UNK]") or tokenizer.token_to_id("<unk>")

    def tokenize(text: str) -> Tokens:
        tokens = tokenizer.encode(text)
        pairs = zip(tokens.ids, tokens.special_tokens_mask, strict=True)
        return Tokens(tokens.ids, [not special and id != unknown for id, special in pairs])

    return tokenize


def _minilm(file: Path) -> Tokenize:
    """Leaves out stops, commas and quotes, which take as long to encode as words and do not help it to route.

    Most words are one token each, and to look them up is quicker than to run the tokenizer.
    """
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(file))
    tokenizer.no_padding()
    unknown, start, end = 100, 101, 102

    def tokenize(text: str) -> Tokens:
        ids = [start]
        for word in _WORD.findall(text)[:MAX_TOKENS]:
            whole = word.isascii() and (word.isalnum() or word == "?") and tokenizer.token_to_id(word.lower())
            ids += [whole] if whole else tokenizer.encode(word, add_special_tokens=False).ids
        ids[MAX_TOKENS - 1 :] = [end]
        return Tokens(ids, [id not in (unknown, start, end) for id in ids])

    return tokenize


def _sentencepiece(file: Path) -> Tokenize:
    """XLM-R's tokenizer, whose tokenizer.json takes several times the memory and time to load."""
    from sentencepiece import SentencePieceProcessor

    pieces = SentencePieceProcessor(model_proto=file.read_bytes())
    start, end, unknown = 0, 2, 3  # The model numbers these itself, and every other piece one higher.

    def tokenize(text: str) -> Tokens:
        ids = [start, *(id + 1 if id else unknown for id in pieces.encode(text)[: MAX_TOKENS - 2]), end]
        return Tokens(ids, [id > unknown for id in ids])

    return tokenize
