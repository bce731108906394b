"""What promptfoo sends to Ollama."""

from promptward.content.dialects import ollama
from promptward_evals.promptfoo.models.config import Config, Json
from promptward_evals.promptfoo.models.setups import Call, lift, nested, schema_format, with_rest
from promptward_evals.promptfoo.models.tools import tools_in

_OPTIONS = (
    *ollama.PARAMS.values(),
    *("num_keep", "typical_p", "repeat_last_n", "num_ctx", "num_batch", "num_gpu", "main_gpu", "use_mmap"),
    *("num_thread", "draft_num_predict", "tfs_z", "num_gqa", "f16_kv", "logits_all", "vocab_only", "low_vram"),
    *("use_mlock", "embedding_only", "rope_frequency_base", "rope_frequency_scale", "penalize_newline"),
    *("mirostat", "mirostat_tau", "mirostat_eta"),
)


def chat(model: str, config: Config) -> Call:
    return _call(config, config.take_all("tools"))


def completion(model: str, config: Config) -> Call:
    return _call(config, config.take_all("suffix", "system", "template", "raw"))


def _call(config: Config, body: Json) -> Call:
    body |= config.take_all("think", "keep_alive", "format", "truncate") | (config.take("passthrough", dict) or {})
    body["options"] = config.take_all(*_OPTIONS) | nested(body, "options")
    tools, wanted = tools_in(body.pop("tools", None)), body.pop("format", None)
    response_format = (
        {"type": "json_object"} if wanted == "json" else schema_format(wanted, "format") if wanted else None
    )
    return Call(with_rest(lift(body["options"], ollama.PARAMS), body), tools, response_format)
