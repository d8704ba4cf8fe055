"""The sentence encoder: text becomes unit vectors, through onnxruntime."""

import os
import shutil
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from studio.library.skill import digest
from studio.routing.intent.background_phrases import BACKGROUND
from studio.routing.intent.linear_algebra import Floats, unit
from studio.routing.intent.tokenization import MAX_TOKENS, Tokens, load_tokenizer
from studio.routing.intent.vector_cache import VectorCache
from studio.system.progress import report
from studio.system.storage import cache_folder

_FORMAT = "3"
"""Part of the name of what is cached. Change it whenever the graph or its vectors would differ."""
_MIDDLE_SHARE = 0.6
_IN_MEMORY = 30_000
_BATCH_TOKENS = 192
"""A larger batch is no faster for each text."""
_PART, _BATCHED_PART = 32, 512
"""So many texts are encoded between two writes to the cache, and two reports of progress."""
_QUIET_SECONDS = 0.5


class Encoder:
    """Turns texts into vectors, from any thread. A text gets the same vector by every method.

    A text's layers are two unit vectors: the mean of its words at the final layer, which knows the topic, and at
    the middle one, which still knows how it was asked. Its vector blends the two. With no known word, all are zero.
    """

    def __init__(self, model: Path, tokenizer: Path) -> None:
        stat = model.stat()
        name = digest(str(model), str(stat.st_size), str(stat.st_mtime_ns), tokenizer.name, _FORMAT)
        self._session = _session(model, tokenizer, cache_folder() / "encoders" / name)
        self._is_minilm = "minilm" in self._session.get_modelmeta().custom_metadata_map
        """Whether `minilm_graph` rewrote it. Any other graph may scale a text by its batch, and gets one at a time."""
        self._tokenize = load_tokenizer(tokenizer, is_minilm=self._is_minilm)
        self._inputs = [item.name for item in self._session.get_inputs()]
        self._disk = VectorCache(cache_folder() / "vectors" / f"{name}.sqlite")
        self._stored: dict[str, Floats] = {}
        self._recent = lru_cache(_IN_MEMORY // 4)(lambda text: self._encode([self._tokenize(text)])[0])
        self._encoding = threading.Lock()
        self.dimensions: int = self._recent("ready").shape[1]  # A model of the wrong kind fails here.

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
            new = self._read_or_encode(missing)
            stored = {text: new[text] if text in new else stored[text] for text in texts}
            self._stored = self._stored | stored if len(self._stored) < _IN_MEMORY else stored
        return np.array([stored[text] for text in texts], np.float32).reshape(-1, 2, self.dimensions)

    def _read_or_encode(self, texts: list[str]) -> dict[str, Floats]:
        found, began = self._disk.read(texts), time.monotonic()
        new = [text for text in texts if text not in found]
        step = _BATCHED_PART if self._is_minilm else _PART
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 8, len(new) // 16 + 1)) as pool:
            for start in range(0, len(new), step):
                part = new[start : start + step]
                with self._encoding:  # Another version of the workspace may be encoding the same texts.
                    found |= self._disk.read(part)
                    tokens = {text: self._tokenize(text) for text in part if text not in found}
                    batches = self._in_batches(tokens)
                    layers = pool.map(self._encode, ([tokens[text] for text in batch] for batch in batches))
                    encoded = dict(zip(chain(*batches), chain.from_iterable(layers), strict=True))
                    self._disk.write(encoded)
                found |= encoded
                if time.monotonic() - began > _QUIET_SECONDS:
                    report(f"encoding {len(new):,} texts for the router", start + len(part), len(new))
        return {text: layers.reshape(2, -1) for text, layers in found.items()}

    def _in_batches(self, tokens: dict[str, Tokens]) -> list[list[str]]:
        """The texts of a batch have the same number of tokens, so none is padded."""
        by_length, batches = defaultdict(list), []
        for text, its_tokens in tokens.items():
            by_length[len(its_tokens.ids)].append(text)
        for length, texts in by_length.items():
            size = _BATCH_TOKENS // length if self._is_minilm else 1
            batches += [texts[start : start + size] for start in range(0, len(texts), size)]
        return batches

    def _encode(self, batch: Sequence[Tokens]) -> Floats:
        # Left in, unknown tokens would make all texts in a script that the model lacks look alike.
        words = np.array(
            [[text.is_word[1:-1] if self._is_minilm else text.is_word] for text in batch], np.float32
        )
        if self._is_minilm and not words.any():
            return np.zeros((len(batch), 2, self.dimensions), np.float32)
        feed = _feed(batch)
        outputs = self._session.run(None, {name: feed[name] for name in self._inputs})
        pooled = [output[:, None] if output.ndim == 2 else words @ output for output in outputs]
        has_middle = pooled[-1].shape == pooled[0].shape
        return unit(np.concatenate([pooled[0], pooled[-1 if has_middle else 0]], axis=1, dtype=np.float32))


def _feed(batch: Sequence[Tokens]) -> dict[str, Any]:
    ids = np.array([text.ids for text in batch], np.int64)
    zeros = np.zeros(ids.shape, np.int64)
    return {"input_ids": ids, "attention_mask": zeros + 1, "token_type_ids": zeros}


def _samples(tokenizer: Path) -> Iterator[dict[str, Any]]:
    """Everyday phrases, from which `minilm_graph` takes its constants. No other conversion reads them."""
    tokenize = load_tokenizer(tokenizer)
    yield from (_feed([tokenize(phrase)]) for phrase in BACKGROUND[::3])


def _blend(layers: Floats) -> Floats:
    return unit(layers[..., 0, :] + np.float32(_MIDDLE_SHARE) * layers[..., 1, :])


def _session(model: Path, tokenizer: Path, home: Path) -> Any:
    """A session on the model's converted graph, which is made once and kept in `home`."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read on import; the API's switch comes too late.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # A sentence is too small to share out, and idle threads spin.
    options.log_severity_level = 4

    def load(folder: Path) -> Any:
        slower = ["SkipLayerNormFusion"]  # Its kernel takes longer than the two that it replaces.
        return onnxruntime.InferenceSession(
            folder / "graph.onnx", options, ["CPUExecutionProvider"], disabled_optimizers=slower
        )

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
        progress = partial(report, "converting the encoder, once")
        convert(model, made / "graph.onnx", MAX_TOKENS, _samples(tokenizer), progress)
        with suppress(OSError):  # The cache is read-only, or another process was first.
            made = made.rename(home)
        return load(made)


@lru_cache(maxsize=2)
def load_encoder(model: Path, tokenizer: Path) -> Encoder:
    return Encoder(model, tokenizer)
