"""Turning a SmolLM model's safetensors into a GGUF file, one tensor at a time.

The weights keep eight bits. With four, SmolLM3 seldom writes the token that starts a tool call.
"""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from studio.errors import ModelError

_TYPES = gguf.GGMLQuantizationType
_STORED = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class _Family:
    architecture: gguf.MODEL_ARCH
    pre_tokenizer_steps: tuple[str, ...]
    pre_tokenizer: str
    """llama.cpp's name for those steps."""


_FAMILIES = {
    "llama": _Family(gguf.MODEL_ARCH.LLAMA, ("Digits", "ByteLevel"), "smollm"),
    "smollm3": _Family(gguf.MODEL_ARCH.SMOLLM3, ("Split", "ByteLevel"), "smaug-bpe"),
}
"""By `model_type`. SmolLM2's is "llama"."""


@dataclass(frozen=True)
class _Tensor:
    name: str
    source: gguf.utility.LocalTensor
    type: gguf.GGMLQuantizationType
    heads: int | None
    """The attention heads among its rows, if they must be interleaved."""

    @property
    def byte_shape(self) -> tuple[int, ...]:
        return gguf.quant_shape_to_byte_shape(self.source.shape, self.type)

    @property
    def size(self) -> int:
        return int(np.prod(self.byte_shape))

    def converted(self) -> NDArray[Any]:
        stored = self.source.mmap_bytes().view(_STORED[self.source.dtype]).reshape(self.source.shape)
        if self.heads:
            stored = _interleave(stored, self.heads)
        if self.type == _TYPES.F32:
            return _floats(stored)
        result = np.empty(self.byte_shape, np.uint8)
        for start in range(0, len(stored), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            result[rows] = gguf.quantize(_floats(stored[rows]), self.type)
        return result


def convert(folder: Path, target: Path, progress: Callable[[int, int], None]) -> None:
    """`progress` is told the bytes written and the total."""
    config, tokenizer, settings = (
        json.loads((folder / name).read_bytes())
        for name in ("config.json", "tokenizer.json", "tokenizer_config.json")
    )
    family = _family_of(config, tokenizer)
    tensors = _tensors(folder, config, family)
    total = sum(tensor.size for tensor in tensors)
    partial = target.with_suffix(".part")
    partial.unlink(missing_ok=True)
    if total > shutil.disk_usage(target.parent).free:
        raise ModelError(f"it needs {total / 1e6:,.0f} MB more in {target.parent}; free some space")
    writer = gguf.GGUFWriter(partial, gguf.MODEL_ARCH_NAMES[family.architecture])
    try:
        _add_shape(writer, config)
        _add_tokenizer(writer, config, tokenizer, family)
        if settings.get("chat_template"):
            writer.add_chat_template(settings["chat_template"])
        for tensor in tensors:
            writer.add_tensor_info(
                tensor.name, tensor.byte_shape, np.dtype(np.uint8), tensor.size, tensor.type
            )
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        done = 0
        for tensor in tensors:
            progress(done, total)
            writer.write_tensor_data(tensor.converted())
            done += tensor.size
        writer.close()
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _family_of(config: dict[str, Any], tokenizer: dict[str, Any]) -> _Family:
    family = _FAMILIES.get(config.get("model_type", ""))
    steps = tuple(item["type"] for item in (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", ()))
    if family is None or config.get("rope_scaling") or steps != family.pre_tokenizer_steps:
        raise ModelError("only SmolLM2 and SmolLM3 models are converted; name a repository of GGUF files")
    return family


def _tensors(folder: Path, config: dict[str, Any], family: _Family) -> list[_Tensor]:
    names = gguf.get_tensor_name_map(family.architecture, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    tensors = []
    for path in sorted(folder.glob("model*.safetensors")):
        for key, source in gguf.utility.SafetensorsLocal(path).tensors.items():
            name = names.get_name(key, try_suffixes=(".weight", ".bias"))
            if name is None:
                raise ModelError(f"the model has a tensor that llama.cpp does not know: {key}")
            kind = _TYPES.F32 if len(source.shape) == 1 else _TYPES.Q8_0
            tensors.append(_Tensor(name, source, kind, heads.get(key.split(".")[-2])))
    return tensors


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
    writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any], family: _Family
) -> None:
    tokens = {id: token for token, id in tokenizer["model"]["vocab"].items()}
    types = {}
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = added["content"]
        # A control token is never written out, so `<tool_call>` must not be one.
        is_control = added.get("special", True)
        types[added["id"]] = gguf.TokenType.CONTROL if is_control else gguf.TokenType.USER_DEFINED
    ids = range(config["vocab_size"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.pre_tokenizer)
    writer.add_token_list([tokens.get(id, f"[PAD{id}]") for id in ids])
    writer.add_token_types([types.get(id, gguf.TokenType.NORMAL) for id in ids])
    writer.add_token_merges(
        [item if isinstance(item, str) else " ".join(item) for item in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _floats(stored: NDArray[Any]) -> NDArray[np.float32]:
    """numpy has no bfloat16, which is the upper half of a float32."""
    is_bfloat = stored.dtype.kind == "u"
    return (stored.astype(np.uint32) << 16).view(np.float32) if is_bfloat else stored.astype(np.float32)


def _interleave(rows: NDArray[Any], heads: int) -> NDArray[Any]:
    """The source rotates a head's first half against its second; llama.cpp rotates neighbouring rows."""
    return rows.reshape(heads, 2, -1, *rows.shape[1:]).swapaxes(1, 2).reshape(rows.shape)
