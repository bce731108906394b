"""What promptfoo sends to OpenAI's two APIs, to Azure and to OpenRouter."""

import re
from typing import Any

from promptward.content.dialects import responses
from promptward.errors import InvalidField
from promptward_evals.promptfoo.models.config import Config, Json
from promptward_evals.promptfoo.models.setups import SAME_NAMES, Call, lift, nested, with_rest
from promptward_evals.promptfoo.models.tools import tools_in
from promptward_evals.providers.reasoning import CLAUDE_WITHOUT_SAMPLING

# promptfoo goes by the name alone, on any server.
_O_SERIES = re.compile(r"(^|/)(ft:)?o[134]")
_GPT_5 = re.compile(r"(^|/)(ft:)?gpt-5")
_GPT_6 = re.compile(r"(^|[/:-])gpt-6([.-]|$)")
_OTHER_REASONERS = re.compile(r"(^|/)(gpt-daybreak-(blue|red)-latest|gpt-rosalind-research|codex-mini-latest)$")
_AZURE_REASONERS = re.compile(
    r"(^|-)(o[134]|gpt-5)|^gpt-chat-latest|deepseek[-_]r1|phi-4-(mini-)?reasoning|grok.*reasoning"
)
_SHARED_KEYS = ("tools", "tool_choice", "response_format", "prompt_cache_key", "prompt_cache_options")
_CHAT_KEYS = (*_SHARED_KEYS, "seed", "stop", "functions", "function_call")
_OPENAI_KEYS = ("service_tier", "user", "metadata", "store", "safety_identifier", "prompt_cache_retention")
_RESPONSES_KEYS = ("instructions", "max_tool_calls", "include", "previous_response_id", "truncation", "access_programs")
_SAMPLING = ("top_p", "presence_penalty", "frequency_penalty")


def _reasons(model: str) -> bool:
    return any(pattern.search(model) for pattern in (_O_SERIES, _GPT_5, _GPT_6, _OTHER_REASONERS))


def _from_environment(config: Config, *keys: str) -> Json:
    return {key: config.number(key, f"OPENAI_{key.upper()}") for key in keys}


def _defaults(config: Config) -> tuple[int | None, int | None]:
    """For the temperature and the limit on tokens."""
    return (None, None) if config.take("omitDefaults", bool) else (0, 1024)


def _fit_sampling(config: Config, body: Json, model: str, effort: Any, default_temperature: int | None) -> None:
    if _GPT_6.search(model):
        takes_temperature = effort == "none"
        if not takes_temperature:
            config.drop(body, "top_p", "logprobs", "top_logprobs")
    elif CLAUDE_WITHOUT_SAMPLING.search(model.replace(".", "-")):
        takes_temperature = False
        config.drop(body, "top_p", "top_k")
    else:
        takes_temperature = not _reasons(model)
    if takes_temperature:
        body.setdefault("temperature", config.number("temperature", "OPENAI_TEMPERATURE", default_temperature))


def chat(model: str, config: Config) -> Call:
    temperature, limit = _defaults(config)
    body = config.take_all(*_CHAT_KEYS, *_OPENAI_KEYS) | _from_environment(config, *_SAMPLING)
    if _reasons(model):
        body |= _from_environment(config, "max_completion_tokens")
        if _GPT_6.search(model) and body["max_completion_tokens"] is None:
            body["max_completion_tokens"] = config.take("max_tokens")
    else:
        body["max_tokens"] = config.number("max_tokens", "OPENAI_MAX_TOKENS", limit)
    if _reasons(model) or "gpt-oss" in model:
        body |= config.take_all("reasoning_effort")
    if _GPT_5.search(model) or _GPT_6.search(model):
        body |= config.take_all("verbosity")
    if _O_SERIES.search(model) or _GPT_6.search(model):
        body |= config.take_all("reasoning")
    body |= config.take("passthrough", dict) or {}
    if _reasons(model):
        config.drop(body, "max_tokens")
    _fit_sampling(config, body, model, body.get("reasoning_effort"), temperature)
    return chat_call(body)


def openrouter(model: str, config: Config) -> Call:
    routing = config.take_all("transforms", "models", "route", "provider")
    params, tools, response_format = chat(model, config)
    extra = routing | params.pop("extra_body", {})
    return Call(with_rest(params, extra), tools, response_format)


def azure(deployment: str, config: Config) -> Call:
    """promptfoo also spells out the API's own defaults for top_p and the penalties, which changes nothing."""
    temperature, limit = _defaults(config)
    model = (config.take("modelName", str) or deployment).lower()
    gpt_6 = _GPT_6.search(model)
    body = config.take_all(*_CHAT_KEYS, "deployment_id") | _from_environment(config, *_SAMPLING)
    has_defaults = limit is not None and (not gpt_6 or "astra" in model)
    max_tokens = config.number("max_tokens", "OPENAI_MAX_TOKENS", limit if has_defaults else None)
    if any(config.take_all("isReasoningModel", "o1").values()) or gpt_6 or _AZURE_REASONERS.search(model):
        body["max_completion_tokens"] = config.number(
            "max_completion_tokens", "OPENAI_MAX_COMPLETION_TOKENS", max_tokens
        )
        if not model.startswith("gpt-chat-latest"):
            body["reasoning_effort"] = config.take("reasoning_effort") or ("medium" if has_defaults else None)
        if gpt_6:
            body |= config.take_all("verbosity")
            _fit_sampling(config, body, model, body["reasoning_effort"], temperature)
    else:
        body["max_tokens"] = max_tokens
        if config.take("isClaudeOpus47OrLater", bool):
            config.drop(body, "top_p")
        else:
            _fit_sampling(config, body, model, None, temperature)
    if re.search(r"grok-([4-9]|\d\d)", model):
        body |= config.take_all("reasoning_effort")
        config.drop(body, "presence_penalty", "frequency_penalty", "stop")
    return chat_call(body | (config.take("passthrough", dict) or {}))


def chat_call(body: Json) -> Call:
    tools, response_format = tools_in(body.pop("tools", None)), _checked_format(body.pop("response_format", None))
    return Call(with_rest(lift(body, SAME_NAMES), body), tools, response_format)


def responses_api(model: str, config: Config) -> Call:
    temperature, limit = _defaults(config)
    body = config.take_all(*_SHARED_KEYS, *_OPENAI_KEYS, *_RESPONSES_KEYS, "parallel_tool_calls")
    body |= _from_environment(config, "top_p")
    variable, effort = "OPENAI_MAX_TOKENS", None
    if _reasons(model):
        limit = None
        variable = "OPENAI_MAX_COMPLETION_TOKENS" if config.env.get("OPENAI_MAX_COMPLETION_TOKENS") else variable
        body["reasoning"] = {"effort": config.take("reasoning_effort")} | (config.take("reasoning", dict) or {})
        effort = body["reasoning"]["effort"]
        if effort not in (None, "none"):
            config.drop(body, "top_p")
    body["max_output_tokens"] = config.number("max_output_tokens", variable, limit)
    if _GPT_5.search(model) or _GPT_6.search(model):
        body["text"] = config.take_all("verbosity")
    body |= config.take("passthrough", dict) or {}
    config.drop(body, "max_tokens")
    _fit_sampling(config, body, model, effort, temperature)
    tools, response_format = tools_in(body.pop("tools", None)), _strict_format(body.pop("response_format", None))
    params = lift(body, responses.PARAMS | {"tool_choice": "tool_choice"})
    params |= lift(nested(body, "reasoning"), {"reasoning_effort": "effort"})
    params |= lift(nested(body, "text"), {"verbosity": "verbosity"})
    return Call(with_rest(params, body), tools, response_format)


def _checked_format(given: Any) -> Json | None:
    if given is None or (isinstance(given, dict) and isinstance(given.get("type"), str)):
        return given
    raise InvalidField("should be a mapping with a `type`", ("response_format",))


def _strict_format(given: Any) -> Json | None:
    """For the Responses API, promptfoo also takes the schema at the top, and always makes it strict."""
    wanted = _checked_format(given)
    if not wanted or wanted["type"] != "json_schema":
        return wanted
    described = nested(wanted, "json_schema")
    name = described.get("name") or wanted.get("name") or "response_schema"
    if not isinstance(schema := wanted.get("schema") or described.get("schema"), dict):
        raise InvalidField("should hold a JSON schema", ("response_format",))
    return {"type": "json_schema", "json_schema": {"name": name, "schema": schema, "strict": True}}
