"""A two-layer transformer with seeded weights, saved as the Hub's safetensors models are."""

import json
import zlib

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

WORDS = ["<s>", "<pad>", "</s>", "[UNK]", *"abcdefghijkl"]
TEXT = " ".join("abcdefghijkl" * 4)
_ATTENTION = {
    "bert": ["self.query", "self.key", "self.value", "output.dense", "output.LayerNorm"],
    "mpnet": ["attn.q", "attn.k", "attn.v", "attn.o", "LayerNorm"],
}


def write_tiny_encoder(folder, kind):
    shapes = {"embeddings.word_embeddings": (16, 8), "embeddings.position_embeddings": (130, 8)}
    extra = {"bert": "embeddings.token_type_embeddings", "mpnet": "encoder.relative_attention_bias"}[kind]
    shapes[extra] = (2, 8) if kind == "bert" else (32, 2)
    layer = {f"attention.{name}": (8,) if "Norm" in name else (8, 8) for name in _ATTENTION[kind]}
    layer |= {"intermediate.dense": (16, 8), "output.dense": (8, 16), "output.LayerNorm": (8,)}
    biased = {f"encoder.layer.{n}.{name}": shape for n in range(2) for name, shape in layer.items()}
    biased["embeddings.LayerNorm"] = (8,)
    shapes = {f"{name}.weight": shape for name, shape in (shapes | biased).items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in biased.items()}
    folder.mkdir(parents=True)
    save_file({name: _weights(name, shape) for name, shape in shapes.items()}, folder / "model.safetensors")
    sizes = {"hidden_size": 8, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"vocab_size": 16, "max_position_embeddings": 130, "layer_norm_eps": 1e-5}
    (folder / "config.json").write_text(json.dumps(sizes | {"model_type": kind, "hidden_act": "gelu"}))
    tokenizer = Tokenizer(models.WordLevel({word: id for id, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    tokenizer.save(str(folder / "tokenizer.json"))


def _weights(name, shape):
    values = np.random.RandomState(zlib.crc32(name.encode())).normal(0, 0.5, shape).astype(np.float32)
    return values / 5 + name.endswith("weight") if "Norm" in name else values * (1 + 5 * ("relative" in name))
