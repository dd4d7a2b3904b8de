"""Downloads a GPT-2 model, and writes it in llama.cpp's format.

Usage: convert.py REPOSITORY DOWNLOAD_FOLDER OUTPUT_FILE

llama.cpp's own converter needs torch, which is several times the size of the model.
"""

import json
import sys
from pathlib import Path

import gguf
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file

FILES = ["config.json", "tokenizer.json", "model.safetensors"]
QUANTIZATION = gguf.GGMLQuantizationType.Q8_0
# GPT-2 has no token for the end of a turn, so it imitates this one from the chat template's examples.
END_OF_TURN = "###"


def add_shape(writer: gguf.GGUFWriter, config: dict) -> None:
    writer.add_block_count(config["n_layer"])
    writer.add_context_length(config["n_ctx"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])


def add_tokenizer(writer: gguf.GGUFWriter, config: dict, tokenizer: dict) -> None:
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {END_OF_TURN, *(token["content"] for token in tokenizer["added_tokens"])}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(ids[END_OF_TURN])
    writer.add_add_bos_token(False)


def add_tensors(writer: gguf.GGUFWriter, config: dict, path: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, config["n_layer"])
    for name, weights in load_file(path).items():
        # This is the causal mask, which llama.cpp makes for itself.
        if name.endswith(".attn.bias"):
            continue
        new_name = names.get_name(name, try_suffixes=[".weight", ".bias"])
        if weights.ndim == 1 or name == "wpe.weight":
            writer.add_tensor(new_name, weights)
        else:
            # GPT-2 stores the matrices of its layers transposed.
            matrix = weights.T if name.startswith("h.") else weights
            writer.add_tensor(new_name, gguf.quantize(matrix, QUANTIZATION), raw_dtype=QUANTIZATION)


def main(repository: str, download_folder: str, output_file: str) -> None:
    folder = Path(snapshot_download(repository, allow_patterns=FILES, local_dir=download_folder))
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(output_file, "gpt2")
    add_shape(writer, config)
    add_tokenizer(writer, config, json.loads((folder / "tokenizer.json").read_bytes()))
    add_tensors(writer, config, folder / "model.safetensors")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
