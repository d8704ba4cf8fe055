"""The sentence encoder: text becomes a unit vector, through onnxruntime."""

import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

import numpy as np

from studio.library.skill import digest
from studio.routing.intent.encoder_files import TOKENIZER
from studio.routing.intent.linear_algebra import Floats, unit
from studio.routing.intent.vector_cache import VectorCache
from studio.system.storage import cache_folder
from studio.text import well_formed

_TOKENS = 128
_ONES, _ZEROS = np.ones((1, _TOKENS), np.int64), np.zeros((1, _TOKENS), np.int64)
_POOLING = "mean of known words, last and middle layers"
"""Part of the disk cache's name: change it whenever `_encode` would give other vectors."""
_KEPT = 30_000
_LAYER = re.compile(rb"/encoder/layer\.(\d+)/output/LayerNorm/Add_1_output_0")
_MIDDLE_SHARE = 0.6
_GRAPH_BYTES = 2_000_000
"""The graph comes first in the file, and the weights after it."""


class Encoder:
    def __init__(self, folder: Path, model: str) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read on import; the API's switch comes too late.
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # A sentence is too small to share out, and idle threads spin.
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(
            _with_middle_layer(folder / model), options, ["CPUExecutionProvider"]
        )
        self._inputs = [item.name for item in self._session.get_inputs()]
        first, *rest = (output.name for output in self._session.get_outputs())
        self._outputs = [first, *(name for name in rest if _LAYER.fullmatch(name.encode()))]
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_TOKENS)
        self._unknown = self._tokenizer.token_to_id("[UNK]") or self._tokenizer.token_to_id("<unk>")
        stat = (folder / model).stat()
        name = digest(str(folder / model), str(stat.st_size), str(stat.st_mtime_ns), _POOLING)
        self._store = VectorCache(cache_folder() / "vectors" / f"{name}.sqlite")
        self._examples: dict[str, Floats] = {}
        self.message = lru_cache(_KEPT)(self._encode)
        """A message's vector. It is kept in memory only: what users write stays off the disk."""
        self._encode("ready")  # A model of the wrong kind fails here, and not in a turn.

    def examples(self, texts: Sequence[str]) -> Floats:
        """One row for each text, from memory, else from disk, else encoded and stored."""
        known = self._examples
        if missing := [text for text in dict.fromkeys(texts) if text not in known]:
            found = self._store.read(missing)
            if new := [text for text in missing if text not in found]:
                with ThreadPoolExecutor(min(os.cpu_count() or 1, 8, len(new) // 50 + 1)) as pool:
                    encoded = dict(zip(new, pool.map(self._encode, new), strict=True))
                self._store.write(encoded)
                found |= encoded
            known = known | found
            self._examples = known if len(known) < _KEPT else {text: known[text] for text in texts}
        return np.array([known[text] for text in texts])

    def _encode(self, text: str) -> Floats:
        # One text at a time: a quantised model scales by batch, so a vector would depend on its neighbours.
        tokens = self._tokenizer.encode(well_formed(text))
        ids = np.array([tokens.ids], np.int64)
        feed = {
            "input_ids": ids,
            "attention_mask": _ONES[:, : ids.size],
            "token_type_ids": _ZEROS[:, : ids.size],
        }
        last, *middle = self._session.run(self._outputs, {name: feed[name] for name in self._inputs})
        if last.ndim == 2:  # The model pools by itself.
            return unit(last[0].astype(np.float32))
        # Left in, unknown tokens would make all texts in a script that the model lacks look alike.
        pairs = zip(tokens.ids, tokens.special_tokens_mask, strict=True)
        words = np.array([not special and id != self._unknown for id, special in pairs], np.float32)
        vector = unit(words @ last[0])
        if middle:
            vector = unit(vector + _MIDDLE_SHARE * unit(words @ middle[0][0]))
        return vector.astype(np.float32)


def _with_middle_layer(path: Path) -> bytes | Path:
    """The model with its middle layer as one more output, if it is a BERT exported in the usual way.

    The last layer knows a sentence's topic; the middle one still knows how it was asked, and costs nothing.
    """
    model = path.read_bytes()
    layers = {int(found[1]): found[0] for found in _LAYER.finditer(model, 0, _GRAPH_BYTES)}
    if not layers or len(model) < _GRAPH_BYTES:  # A file so small keeps its weights in others beside it.
        return path
    field = layers.get(max(layers) // 2, layers[max(layers)])
    for number in (1, 12, 7):  # ValueInfoProto.name, within GraphProto.output, within ModelProto.graph.
        field = bytes([number << 3 | 2, len(field)]) + field
    return model + field  # Protocol buffers that are joined end to end merge.


@lru_cache(maxsize=2)
def load_encoder(folder: Path, model: str) -> Encoder:
    return Encoder(folder, model)
