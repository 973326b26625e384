# /// script
# requires-python = ">=3.10"
# dependencies = ["gguf>=0.18,<1", "ml-dtypes>=0.5", "numpy", "safetensors>=0.5"]
# ///
"""Writes SmolLM3's published weights as one GGUF file, at their full precision.

Usage: uv run --script smollm3_to_gguf.py WEIGHTS_FOLDER OUTPUT

Ollama 0.24 runs this architecture but cannot import it, and conda-forge's llama.cpp comes without
its converter.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 (importing it lets numpy, and so safetensors, read bfloat16)
import numpy as np
from safetensors import safe_open

Config = dict[str, Any]


def add_dimensions(writer: gguf.GGUFWriter, config: Config) -> None:
    """Adds the network's shape. That every fourth layer skips RoPE is built into the architecture."""
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer: gguf.GGUFWriter, config: Config, tokenizer: Config) -> None:
    """Adds the vocabulary and the rules that split text into it."""
    texts = {number: text for text, number in tokenizer["model"]["vocab"].items()}
    kinds = dict.fromkeys(texts, gguf.TokenType.NORMAL)
    for token in tokenizer["added_tokens"]:
        texts[token["id"]] = token["content"]
        # Control tokens are left out of a reply, so <tool_call> must not become one.
        kinds[token["id"]] = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
    numbers = range(config["vocab_size"])
    writer.add_token_list([texts[number] for number in numbers])
    writer.add_token_types([kinds[number] for number in numbers])
    writer.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])
    writer.add_tokenizer_model("gpt2")
    # The model splits text as Llama 3 does, but its prompts open with no start token.
    writer.add_tokenizer_pre("llama-bpe")
    writer.add_add_bos_token(False)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def interleave_halves(matrix: np.ndarray, head_size: int) -> np.ndarray:
    """Returns the matrix with the two halves of each head's rows interleaved.

    RoPE rotates rows in pairs. Transformers pairs a row with the one half a head further on, and
    llama.cpp pairs it with the next.
    """
    halves = np.arange(len(matrix)).reshape(-1, 2, head_size // 2)
    return matrix[halves.transpose(0, 2, 1).ravel()]


def add_tensors(writer: gguf.GGUFWriter, config: Config, folder: Path) -> None:
    """Adds every tensor under its GGUF name."""
    gguf_names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.SMOLLM3, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    index = json.loads((folder / "model.safetensors.index.json").read_bytes())
    for name, shard in index["weight_map"].items():
        with safe_open(folder / shard, framework="numpy") as file:
            tensor = file.get_tensor(name)
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            tensor = interleave_halves(tensor, head_size)
        gguf_name = gguf_names[name.removesuffix(".weight")] + ".weight"
        if tensor.ndim == 1:
            # llama.cpp takes the weights of a norm only as float32.
            writer.add_tensor(gguf_name, tensor.astype(np.float32))
        else:
            writer.add_tensor(gguf_name, tensor.view(np.uint8), raw_dtype=gguf.GGMLQuantizationType.BF16)


def convert(folder: Path, output: Path) -> None:
    """Writes the model in `folder` to `output`. All 6 GB of it are held in memory."""
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(output, arch="smollm3")
    writer.add_name("SmolLM3-3B")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_BF16)
    add_dimensions(writer, config)
    add_tokenizer(writer, config, json.loads((folder / "tokenizer.json").read_bytes()))
    add_tensors(writer, config, folder)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
