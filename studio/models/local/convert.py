"""Turning a Llama-layout safetensors model with SmolLM's tokenizer into a Q8_0 GGUF file."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from studio.errors import ModelError

_Q8 = gguf.GGMLQuantizationType.Q8_0
_STORED = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}


def convert(folder: Path, target: Path, progress: Callable[[int, int], None]) -> None:
    config, tokenizer, settings = (
        json.loads((folder / name).read_bytes())
        for name in ("config.json", "tokenizer.json", "tokenizer_config.json")
    )
    steps = [item["type"] for item in (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", ())]
    if config.get("model_type") != "llama" or config.get("rope_scaling") or steps != ["Digits", "ByteLevel"]:
        raise ModelError("only models of the SmolLM2 family are converted; name a repository of GGUF files")
    partial = target.with_suffix(".part")
    writer = gguf.GGUFWriter(partial, "llama")
    try:
        _add_shape(writer, config)
        _add_tokenizer(writer, config, tokenizer, settings)
        _add_tensors(writer, config, folder / "model.safetensors", progress)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])


def _add_tokenizer(
    writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any], settings: dict[str, Any]
) -> None:
    special = {item["id"]: item["content"] for item in tokenizer["added_tokens"]}
    tokens = {id: token for token, id in tokenizer["model"]["vocab"].items()} | special
    ids = range(config["vocab_size"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([tokens.get(id, f"[PAD{id}]") for id in ids])
    writer.add_token_types([gguf.TokenType.CONTROL if id in special else gguf.TokenType.NORMAL for id in ids])
    writer.add_token_merges(
        [item if isinstance(item, str) else " ".join(item) for item in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    if template := settings.get("chat_template"):
        writer.add_chat_template(template)


def _add_tensors(
    writer: gguf.GGUFWriter, config: dict[str, Any], path: Path, progress: Callable[[int, int], None]
) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    done, total = 0, path.stat().st_size
    for source, stored in gguf.utility.SafetensorsLocal(path).tensors.items():
        values = _floats(stored.mmap_bytes().view(_STORED[stored.dtype])).reshape(stored.shape)
        if count := heads.get(source.split(".")[-2]):
            values = _interleave(values, count)
        if (name := names.get_name(source, try_suffixes=(".weight", ".bias"))) is None:
            raise ModelError(f"the model has a tensor that llama.cpp does not know: {source}")
        if values.ndim == 1:
            writer.add_tensor(name, values)
        else:
            writer.add_tensor(name, gguf.quantize(values, _Q8), raw_dtype=_Q8)
        progress(done := done + stored.data_range.size, total)


def _floats(stored: NDArray[Any]) -> NDArray[np.float32]:
    """numpy has no bfloat16, which is the upper half of a float32."""
    is_bfloat = stored.dtype.kind == "u"
    return (stored.astype(np.uint32) << 16).view(np.float32) if is_bfloat else stored.astype(np.float32)


def _interleave(rows: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """The source rotates a head's first half against its second; llama.cpp rotates neighbouring rows."""
    return rows.reshape(heads, 2, -1, *rows.shape[1:]).swapaxes(1, 2).reshape(rows.shape)
