"""Converts SmolLM2 from Hugging Face's files to GGUF. llama.cpp's own converter would need PyTorch."""

import json

import gguf
import numpy as np
import safetensors

SOURCES = ["config.json", "tokenizer.json", "model.safetensors"]


def convert(folder, target):
    config = json.loads((folder / "config.json").read_text())
    writer = gguf.GGUFWriter(target, "llama")
    _add_shape(writer, config)
    _add_tokenizer(writer, config, json.loads((folder / "tokenizer.json").read_bytes()))
    _add_weights(writer, config, safetensors.deserialize((folder / "model.safetensors").read_bytes()))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_shape(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(writer, config, tokenizer):
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _add_weights(writer, config, tensors):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in sorted(tensors):
        weights = _widened(tensor)
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            weights = _interleaved(weights, config["hidden_size"] // config["num_attention_heads"])
        # llama.cpp takes the norms, which are the only vectors, in float32 alone.
        kind = gguf.GGMLQuantizationType.F32 if weights.ndim == 1 else gguf.GGMLQuantizationType.Q8_0
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), gguf.quantize(weights, kind), raw_dtype=kind)


def _widened(tensor):
    """NumPy has no bfloat16, which is the upper half of a float32."""
    assert tensor["dtype"] == "BF16"
    bits = np.frombuffer(tensor["data"], "<u2").astype(np.uint32) << 16
    return bits.view(np.float32).reshape(tensor["shape"])


def _interleaved(weights, head_size):
    """To encode position, Hugging Face pairs a row with the one half a head away, and llama.cpp with the next."""
    heads = np.arange(len(weights)).reshape(-1, head_size)
    pairs = np.stack(np.hsplit(heads, 2), axis=-1)
    return weights[pairs.ravel()]
