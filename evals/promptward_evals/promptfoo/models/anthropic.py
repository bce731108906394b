"""What promptfoo sends to Anthropic."""

import re
from typing import Any

from promptward.content.dialects import anthropic
from promptward.errors import InvalidField
from promptward_evals.promptfoo.models.config import Config, Json
from promptward_evals.promptfoo.models.setups import Call, lift, nested, schema_format, with_rest
from promptward_evals.promptfoo.models.tools import tools_in
from promptward_evals.providers.reasoning import CLAUDE_WITHOUT_SAMPLING

_ALWAYS_THINKS = re.compile(r"claude-((fable|mythos)-5|mythos-preview|opus-5-5)(?![a-z0-9])")
_THINKS_UNLESS_TOLD = re.compile(r"claude-(opus|sonnet|haiku)-5(?![a-z0-9])")
_NEVER_FORCED = re.compile(r"claude-((fable|mythos)-5-[12]|(opus|sonnet)-5-5)(?![a-z0-9])")
_DEFAULT_MAX_TOKENS = 1024
_LOWEST_TOP_P_WHEN_THINKING = 0.95


def messages_api(model: str, config: Config) -> Call:
    body = config.take_all("tools", "tool_choice", "stop_sequences", "cache_control", "service_tier", "metadata")
    thinking = body["thinking"] = _thinking(model, config)
    kind = thinking.get("type")
    thinks = kind in ("enabled", "adaptive") or bool(_ALWAYS_THINKS.search(model))
    needs_room = thinks or (not kind and _THINKS_UNLESS_TOLD.search(model))
    body["max_tokens"] = config.number(
        "max_tokens", "ANTHROPIC_MAX_TOKENS", _DEFAULT_MAX_TOKENS * (1 + bool(needs_room))
    )
    budget = thinking.get("budget_tokens")
    if kind == "enabled" and type(budget) is type(body["max_tokens"]) is int and body["max_tokens"] <= budget:
        body["max_tokens"] = budget + _DEFAULT_MAX_TOKENS
    if not CLAUDE_WITHOUT_SAMPLING.search(model):
        body |= _sampling(config, thinks)
    if (kind == "enabled" or _NEVER_FORCED.search(model)) and _is_forced(body.get("tool_choice")):
        config.drop(body, "tool_choice")
    body["output_config"] = {"format": config.take("output_format", dict), "effort": config.take("effort")}
    body |= config.take("extra_body", dict) or {}
    output = nested(body, "output_config")
    wanted, tools = nested(output, "format"), tools_in(body.pop("tools", None))
    del output["format"]
    params = lift(body, anthropic.PARAMS | {"tool_choice": "tool_choice"}) | lift(
        output, {"reasoning_effort": "effort"}
    )
    response_format = schema_format(wanted.get("schema"), "output_format") if wanted else None
    return Call(with_rest(params, body, "extra_body"), tools, response_format)


def _thinking(model: str, config: Config) -> Json:
    thinking: Json = config.take("thinking", dict) or {}
    if thinking.get("type") == "enabled" and CLAUDE_WITHOUT_SAMPLING.search(model):
        config.warn("thinking", "becomes adaptive for this model, as it does in promptfoo.")
        return {key: value for key, value in thinking.items() if key != "budget_tokens"} | {"type": "adaptive"}
    if thinking.get("type") == "disabled" and (_ALWAYS_THINKS.search(model) or _NEVER_FORCED.search(model)):
        raise InvalidField("cannot be disabled for this model, and promptfoo would send something else.", ("thinking",))
    return thinking


def _sampling(config: Config, thinks: bool) -> Json:
    """Claude takes a temperature or top_p, and promptfoo prefers top_p."""
    top_p = config.take("top_p")
    if thinks:
        if isinstance(top_p, int | float) and top_p < _LOWEST_TOP_P_WHEN_THINKING:
            config.warn("top_p", f"is raised to {_LOWEST_TOP_P_WHEN_THINKING} for thinking, as it is in promptfoo.")
            top_p = _LOWEST_TOP_P_WHEN_THINKING
        return {"top_p": top_p}
    temperature = config.number("temperature", "ANTHROPIC_TEMPERATURE", 0) if top_p is None else None
    return {"temperature": temperature, "top_p": top_p, "top_k": config.take("top_k")}


def _is_forced(choice: Any) -> bool:
    return (choice.get("type") if isinstance(choice, dict) else choice) in ("required", "function", "any", "tool")
