"""A real llama-server, serving SmolLM2 from a GGUF file that is written here."""

import json
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.project import wait_until

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT = 1024

# The model's own template leaves tools out without a word.
TEMPLATE = """\
{%- macro turn(role, text) %}{{ '<|im_start|>' ~ role ~ '\\n' ~ text }}{% endmacro %}
{%- if tools %}
{{- turn('system', 'Use a function from ' ~ (tools | tojson) ~ '. Write the call as JSON in <tool_call> tags.') }}
{{- '<|im_end|>\\n' }}
{%- endif %}
{%- for message in messages %}
{{- turn(message.role, message.content or '') }}
{%- for call in message.tool_calls or [] %}
{{- '<tool_call>{"name": "' ~ call.function.name ~ '", "arguments": ' ~ (call.function.arguments | tojson) }}
{{- '}</tool_call>' }}
{%- endfor %}
{{- '<|im_end|>\\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ turn('assistant', '') }}{% endif %}"""


def write_gguf(target):
    import gguf
    import huggingface_hub
    import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
    import safetensors.numpy

    def fetched(name):
        return Path(huggingface_hub.hf_hub_download(MODEL, name))

    config = json.loads(fetched("config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    _describe_network(writer, config)
    _describe_tokenizer(writer, config, json.loads(fetched("tokenizer.json").read_bytes()))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    eight_bits = gguf.GGMLQuantizationType.Q8_0
    for source, stored in safetensors.numpy.load_file(fetched("model.safetensors")).items():
        name, weights = names.get_name(source, try_suffixes=[".weight"]), stored.astype("float32")
        if name.endswith(("attn_q.weight", "attn_k.weight")):
            # Hugging Face rotates the two halves of a head against each other; llama.cpp rotates neighbours.
            halves = weights.reshape(-1, 2, head_size // 2, weights.shape[1])
            weights = halves.transpose(0, 2, 1, 3).reshape(weights.shape)
        if weights.ndim == 1:
            writer.add_tensor(name, weights)
        else:
            writer.add_tensor(name, gguf.quantize(weights, eight_bits), raw_dtype=eight_bits)
    for step in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file, writer.close):
        step()


def _describe_network(writer, config):
    for add, key in (
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
        (writer.add_bos_token_id, "bos_token_id"),
        (writer.add_eos_token_id, "eos_token_id"),
    ):
        add(config[key])


def _describe_tokenizer(writer, config, tokenizer):
    from gguf import TokenType

    ids, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    assert len(tokens) == config["vocab_size"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([TokenType.CONTROL if token in special else TokenType.NORMAL for token in tokens])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_add_bos_token(False)
    writer.add_chat_template(TEMPLATE)


@contextmanager
def serving(program, folder):
    """Yields the server's address, once the model is loaded."""
    write_gguf(folder / "model.gguf")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, log = f"http://127.0.0.1:{port}", folder / "server.log"
    # More threads are far slower when the cores are shared.
    options = f"-m model.gguf --host 127.0.0.1 --port {port} -t 1 -np 1 -c {CONTEXT} --offline"

    def is_ready():
        assert server.poll() is None, log.read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/health", trust_env=False).is_success
        return False

    with (
        log.open("wb") as output,
        subprocess.Popen([program, *options.split()], cwd=folder, stdout=output, stderr=output) as server,
    ):
        try:
            wait_until(is_ready)
            yield url
        finally:
            server.kill()
