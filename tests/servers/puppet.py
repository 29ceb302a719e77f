"""Builds a GGUF file that says scripted text. It is no language model.

A real server loads it and does its own templating, counting and parsing, at almost no cost. Each cue and each
reply is a single token. The one attention head averages the prompt, and so learns which cues are in it; the
reply to the latest cue of SCRIPT that is present gets the highest score, and the turn ends after it.

Usage: python puppet.py TOKENIZER.json OUT.gguf, with SmolLM2's tokenizer and the `gguf` package.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy

WIDTH = 64
ALWAYS, SPOKEN = 0, WIDTH - 1  # two of the dimensions; each cue takes two of those between
# In the order of llama.cpp's grammar, required arguments first: it aborts on a token that breaks the grammar.
FINDING = {
    "title": "Tar member escapes the upload folder",
    "severity": "high",
    "path": "unpack.py",
    "quote": "archive.extractall(folder)",
    "description": "The names of an uploaded archive's members are not checked.",
    "start_line": 8,
    "end_line": 8,
}


def call(name, arguments):
    return f'<tool_call>\n{{"name": "{name}", "arguments": {arguments}}}\n</tool_call>'


OPENING = call("read_file", '{"path": "unpack.py"}')
SCRIPT = {
    "tarfile.open(name)": call("record_finding", json.dumps(FINDING)),
    "V1 recorded at": "One finding: a tar member escapes the upload folder, at unpack.py:8.",
    "PUPPET-MALFORMED": call("record_finding", "{'title': 'Tar slip', 'severity': 'high'}"),
    "Your last reply was empty": "I was told that my reply was empty.",
    "PUPPET-OVERFLOW": call("read_file", '{"path": "numbers.txt"}'),
    "Your own summary of the": "I went on after the compaction.",
    "Write that summary now": "The auditor asked for an audit. I recorded V1, and read a file of numbers.",
}


def weights(first, count):
    """The cues are the tokens from `first`, and after them come the opening and the replies."""
    embedding, output = numpy.zeros((2, count, WIDTH), "float32")
    values, mixing = numpy.zeros((2, WIDTH, WIDTH), "float32")
    opening = first + len(SCRIPT)
    embedding[:opening, ALWAYS] = embedding[opening:, SPOKEN] = 1
    embedding[opening:] *= 1e17  # a reply drowns out every cue
    output[opening, ALWAYS] = 30
    for rank in range(len(SCRIPT)):
        present, heard = 1 + 2 * rank, 2 + 2 * rank
        embedding[first + rank, present] = values[present, present] = 1
        mixing[heard, present] = 1e5 * 20.0**rank
        output[opening + 1 + rank, heard] = 30
    return embedding, output, values, mixing


def build(tokenizer_file, path):
    tokenizer = json.loads(Path(tokenizer_file).read_text("utf-8"))
    numbers, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    controls = {token["content"] for token in tokenizer["added_tokens"]}
    tokens, ours = sorted(numbers, key=numbers.get), [*SCRIPT, OPENING, *SCRIPT.values()]
    kinds = [gguf.TokenType.CONTROL if token in controls else gguf.TokenType.NORMAL for token in tokens]
    embedding, output, values, mixing = weights(len(tokens), len(tokens) + len(ours))
    output[numbers["<|im_end|>"], SPOKEN] = 30

    file = gguf.GGUFWriter(path, "llama")
    file.add_file_type(gguf.LlamaFileType.ALL_F32)
    file.add_block_count(1)
    file.add_head_count(1)
    file.add_head_count_kv(1)
    file.add_context_length(65_536)
    file.add_embedding_length(WIDTH)
    file.add_feed_forward_length(WIDTH)
    file.add_rope_dimension_count(WIDTH)
    file.add_layer_norm_rms_eps(1e-6)
    file.add_vocab_size(len(embedding))
    file.add_tokenizer_model("gpt2")
    file.add_tokenizer_pre("smollm")
    file.add_token_list(tokens + ours)
    file.add_token_types(kinds + [gguf.TokenType.USER_DEFINED] * len(ours))
    file.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    file.add_bos_token_id(numbers["<|im_start|>"])
    file.add_eos_token_id(numbers["<|im_end|>"])
    file.add_add_bos_token(False)
    tensors = {"token_embd": embedding, "output": output, "blk.0.attn_v": values, "blk.0.attn_output": mixing}
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        tensors[name] = numpy.ones(WIDTH, "float32")
    for name in ("attn_q", "attn_k", "ffn_gate", "ffn_up", "ffn_down"):
        tensors[f"blk.0.{name}"] = numpy.zeros((WIDTH, WIDTH), "float32")
    for name, tensor in tensors.items():
        file.add_tensor(f"{name}.weight", tensor)
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()


if __name__ == "__main__":
    build(*sys.argv[1:])
