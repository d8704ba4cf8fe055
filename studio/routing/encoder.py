"""The sentence encoder: text becomes a unit vector, through onnxruntime."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

import numpy as np

from studio.library.skill import digest
from studio.routing.encoder_files import TOKENIZER
from studio.routing.ridge import Floats, unit
from studio.routing.vector_store import VectorStore
from studio.storage import cache_folder
from studio.text import well_formed

_TOKENS = 128
_POOLING = "mean of known words"
"""Part of the disk cache's name: change it whenever `_encode` would give other vectors."""
_KEPT = 30_000


class Encoder:
    def __init__(self, folder: Path, model: str) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read on import; the API's switch comes too late.
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # A sentence is too small to share out, and idle threads spin.
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(folder / model, options, ["CPUExecutionProvider"])
        self._inputs = [one.name for one in self._session.get_inputs()]
        self._output = [self._session.get_outputs()[0].name]
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_TOKENS)
        self._unknown = self._tokenizer.token_to_id("[UNK]") or self._tokenizer.token_to_id("<unk>")
        stat = (folder / model).stat()
        name = digest(str(folder / model), str(stat.st_size), str(stat.st_mtime_ns), _POOLING)
        self._store = VectorStore(cache_folder() / "vectors" / f"{name}.sqlite")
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
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(self._output, {name: feed[name] for name in self._inputs})[0][0]
        if states.ndim == 1:  # The model pools by itself.
            return unit(states.astype(np.float32))
        # Left in, unknown tokens would make all texts in a script that the model lacks look alike.
        pairs = zip(tokens.ids, tokens.special_tokens_mask, strict=True)
        words = np.array([not special and id != self._unknown for id, special in pairs], np.float32)
        return unit((words @ states).astype(np.float32))


@lru_cache(maxsize=2)
def load_encoder(folder: Path, model: str) -> Encoder:
    return Encoder(folder, model)
