"""The sentence encoder: text becomes unit vectors, through onnxruntime."""

import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from studio.library.skill import digest
from studio.routing.intent.linear_algebra import Floats, unit
from studio.routing.intent.vector_cache import VectorCache
from studio.system.progress import report
from studio.system.storage import cache_folder
from studio.text import well_formed

_TOKENS = 128
_ONES, _ZEROS = np.ones((1, _TOKENS), np.int64), np.zeros((1, _TOKENS), np.int64)
_FORMAT = "2"
"""Part of the name of what is cached. Change it whenever the graph or its vectors would differ."""
_MIDDLE_SHARE = 0.6
_IN_MEMORY = 30_000
_BATCH = 32
_QUIET_SECONDS = 0.5
_MAX_CHARS = 64 * _TOKENS

Tokenize = Callable[[str], tuple[list[int], list[bool]]]
"""Gives a text's token ids, and for each whether it is a known word rather than a marker or unknown."""


class Encoder:
    """Turns texts into vectors, from any thread. A text gets the same vector by every method.

    A text's layers are two unit vectors: the mean of its words at the final layer, which knows the topic, and at
    the middle one, which still knows how it was asked. Its vector blends the two. With no known word, all are zero.
    """

    def __init__(self, model: Path, tokenizer: Path) -> None:
        stat = model.stat()
        name = digest(str(model), str(stat.st_size), str(stat.st_mtime_ns), tokenizer.name, _FORMAT)
        self._tokenize = (_sentencepiece if tokenizer.suffix == ".model" else _hugging_face)(tokenizer)
        self._session = _session(model, cache_folder() / "encoders" / name)
        self._inputs = [item.name for item in self._session.get_inputs()]
        self._disk = VectorCache(cache_folder() / "vectors" / f"{name}.sqlite")
        self._stored: dict[str, Floats] = {}
        self._recent = lru_cache(_IN_MEMORY // 4)(self._encode)
        self._encoding = threading.Lock()
        self.dimensions: int = self._encode("ready").shape[1]  # A model of the wrong kind fails here.

    def message(self, text: str) -> Floats:
        """One text's vector. Nothing is written, so what users say in a turn stays off the disk."""
        return _blend(self.message_layers(text))

    def message_layers(self, text: str) -> Floats:
        """One text's final and middle layers, of shape (2, dimensions)."""
        layers = self._stored.get(text)
        return self._recent(text) if layers is None else layers

    def examples(self, texts: Sequence[str]) -> Floats:
        """A vector for each of many texts, computed on every core and cached on disk."""
        return _blend(self.layers(texts))

    def layers(self, texts: Sequence[str]) -> Floats:
        """As `examples`, but the final and middle layers, of shape (texts, 2, dimensions)."""
        stored = self._stored
        if missing := [text for text in dict.fromkeys(texts) if text not in stored]:
            stored = stored | self._read_or_encode(missing)
            self._stored = stored if len(stored) < _IN_MEMORY else {text: stored[text] for text in texts}
        return np.array([stored[text] for text in texts], np.float32).reshape(-1, 2, self.dimensions)

    def _read_or_encode(self, texts: list[str]) -> dict[str, Floats]:
        found, began = self._disk.read(texts), time.monotonic()
        new = [text for text in texts if text not in found]
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 8, len(new) // 16 + 1)) as pool:
            for start in range(0, len(new), _BATCH):
                batch = new[start : start + _BATCH]
                with self._encoding:  # Another version of the workspace may be encoding the same texts.
                    found |= self._disk.read(batch)
                    rest = [text for text in batch if text not in found]
                    encoded = dict(zip(rest, pool.map(self._encode, rest), strict=True))
                    self._disk.write(encoded)
                found |= encoded
                if time.monotonic() - began > _QUIET_SECONDS:
                    report(f"encoding {len(new):,} texts for the router", start + len(batch), len(new))
        return {text: layers.reshape(2, -1) for text, layers in found.items()}

    def _encode(self, text: str) -> Floats:
        # One text at a time: a quantised model scales by batch, so a vector would depend on its neighbours.
        ids, is_word = self._tokenize(well_formed(text[:_MAX_CHARS]))
        feed = {
            "input_ids": np.array([ids], np.int64),
            "attention_mask": _ONES[:, : len(ids)],
            "token_type_ids": _ZEROS[:, : len(ids)],
        }
        outputs = self._session.run(None, {name: feed[name] for name in self._inputs})
        # Left in, unknown tokens would make all texts in a script that the model lacks look alike.
        words = np.array(is_word, np.float32)
        pooled = [output[0] if output.ndim == 2 else words @ output[0] for output in outputs]
        has_middle = pooled[-1].shape == pooled[0].shape
        return unit(np.array([pooled[0], pooled[-1 if has_middle else 0]], np.float32))


def _blend(layers: Floats) -> Floats:
    return unit(layers[..., 0, :] + np.float32(_MIDDLE_SHARE) * layers[..., 1, :])


def _hugging_face(file: Path) -> Tokenize:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(file))
    tokenizer.no_padding()
    tokenizer.enable_truncation(_TOKENS)
    unknown = tokenizer.token_to_id("[UNK]") or tokenizer.token_to_id("<unk>")

    def tokenize(text: str) -> tuple[list[int], list[bool]]:
        tokens = tokenizer.encode(text)
        pairs = zip(tokens.ids, tokens.special_tokens_mask, strict=True)
        return tokens.ids, [not special and id != unknown for id, special in pairs]

    return tokenize


def _sentencepiece(file: Path) -> Tokenize:
    """XLM-R's tokenizer, whose tokenizer.json takes several times the memory and time to load."""
    from sentencepiece import SentencePieceProcessor

    pieces = SentencePieceProcessor(model_proto=file.read_bytes())
    start, end, unknown = 0, 2, 3  # The model numbers these itself, and every other piece one higher.

    def tokenize(text: str) -> tuple[list[int], list[bool]]:
        ids = [start, *(id + 1 if id else unknown for id in pieces.encode(text)[: _TOKENS - 2]), end]
        return ids, [id > unknown for id in ids]

    return tokenize


def _session(model: Path, home: Path) -> Any:
    """A session on the model's converted graph, which is made once and kept in `home`."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read on import; the API's switch comes too late.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # A sentence is too small to share out, and idle threads spin.
    options.log_severity_level = 4

    def load(folder: Path) -> Any:
        return onnxruntime.InferenceSession(folder / "graph.onnx", options, ["CPUExecutionProvider"])

    if home.exists():
        with suppress(Exception):  # It is damaged, and onnxruntime's errors share no class.
            return load(home)
        shutil.rmtree(home, ignore_errors=True)
    from studio.routing.intent.encoder_graph import convert

    with suppress(OSError):
        home.parent.mkdir(parents=True, exist_ok=True)
    place = home.parent if os.access(home.parent, os.W_OK) else None
    with tempfile.TemporaryDirectory(dir=place, ignore_cleanup_errors=True) as scratch:
        (made := Path(scratch, "made")).mkdir()
        convert(model, made / "graph.onnx", _TOKENS, partial(report, "converting the encoder, once"))
        with suppress(OSError):  # The cache is read-only, or another process was first.
            made = made.rename(home)
        return load(made)


@lru_cache(maxsize=2)
def load_encoder(model: Path, tokenizer: Path) -> Encoder:
    return Encoder(model, tokenizer)
